// The conformance actor in C.
#include "brume.h"

static brume_value params;
static brume_field op_field, name_field, arg_field, at_field, id_field;
static brume_state cell;
static brume_map words, numbers;
static brume_port alarm;
static brume_counter seen;

void brume_setup(void) {
  brume_about("conformance", "Does what its records say");
  brume_builder all = {0};
  brume_add(&all, "label", BRUME_PARAM("label", BRUME_AS_TEXT, "Some text", .required = true, .shapes_state = true));
  brume_add(&all, "limit", BRUME_PARAM("limit", BRUME_AS_FLOAT, "A number", .fallback = brume_float(80.5)));
  brume_value count = BRUME_PARAM("count", BRUME_AS_INT, "A whole number", .fallback = brume_int(3));
  if (count.integer < 0) brume_problem("count", "must not be negative");
  brume_add(&all, "count", count);
  brume_add(&all, "strict", BRUME_PARAM("strict", BRUME_AS_BOOL, "A bool", .fallback = brume_bool(false)));
  brume_add(&all, "within", BRUME_PARAM("within", BRUME_AS_DURATION, "A duration", .fallback = brume_c_text("5s")));
  brume_value tags = BRUME_PARAM("tags", BRUME_AS_LIST, "A list");
  brume_value point = BRUME_PARAM("point", BRUME_AS_TABLE, "A table");
  brume_add(&all, "x", brume_int(brume_as(brume_lookup(point, "x"), BRUME_AS_INT).integer));
  brume_add(&all, "tags", brume_present(tags) ? tags : brume_list((brume_builder){0}));
  params = brume_table(all);

  op_field = brume_declare_field("op");
  name_field = brume_declare_field("name");
  arg_field = brume_declare_field("arg");
  at_field = brume_declare_field("at");
  id_field = brume_declare_field("id");
  brume_declare_field("op");
  cell = brume_declare_state("cell");
  words = brume_declare_map("words");
  numbers = brume_declare_map("numbers");
  brume_declare_port("late");
  alarm = brume_declare_port("alarm");
  brume_declare_loss_counter("unused");
  seen = brume_declare_counter("seen");
  brume_need_payload();
  brume_need_metadata();
  brume_need_event_timers();
  brume_state_version(2);
  brume_upgrades_from(1);
}

static brume_value watermark(void) {
  return brume_watermark() == BRUME_NO_TIME ? brume_missing() : brume_int(brume_watermark());
}

static void walk(brume_walk entries) {
  brume_builder out = {0};
  while (brume_step(&entries)) brume_add(&out, brume_c_string(entries.key), entries.value);
  brume_emit(brume_table(out));
}

static void about(const brume_record *rec) {
  brume_value sources = brume_sources(), source;
  for (uint32_t i = 0; i <= rec->source; i++) brume_next(&sources, &source);
  brume_emit(BRUME_OBJECT({"key", brume_text(rec->key)}, {"source", source}, {"time", brume_int(rec->time)},
                          {"arrival", brume_int(rec->arrival)}, {"now", brume_int(brume_now())},
                          {"watermark", watermark()}));
}

static void read_as(const brume_record *rec, brume_str as) {
  brume_type type = brume_is(as, "float") ? BRUME_AS_FLOAT
                    : brume_is(as, "int") ? BRUME_AS_INT
                    : brume_is(as, "bool") ? BRUME_AS_BOOL
                                           : BRUME_AS_TIME;
  brume_value value;
  if (brume_read(rec, arg_field, type, &value)) brume_emit(BRUME_OBJECT({brume_c_string(as), value}));
}

void brume_receive(const brume_record *rec) {
  brume_str op = brume_value_of(rec, op_field).text, name = brume_value_of(rec, name_field).text;
  brume_value arg = brume_value_of(rec, arg_field);
  int64_t at = brume_value_of(rec, at_field).integer, id = brume_value_of(rec, id_field).integer;
  brume_timer timer = {at, (uint32_t)id, brume_is(name, "wall") ? BRUME_WALL_CLOCK : BRUME_EVENT_CLOCK};

  if (brume_is(op, "params")) {
    brume_emit(params);
  } else if (brume_is(op, "about")) {
    about(rec);
  } else if (brume_is(op, "echo")) {
    brume_emit(BRUME_OBJECT({"arg", arg}));
  } else if (brume_is(op, "value")) {
    brume_emit(arg);
  } else if (brume_is(op, "read")) {
    read_as(rec, name);
  } else if (brume_is(op, "equal")) {
    brume_emit(brume_bool(brume_equal(arg, brume_get(cell))));
  } else if (brume_is(op, "member")) {
    brume_emit(brume_lookup(brume_as(arg, BRUME_AS_TABLE), brume_c_string(name)));
  } else if (brume_is(op, "zone")) {
    int32_t seconds;
    if (brume_zone_offset(name, at, &seconds)) {
      brume_emit(brume_int(seconds));
    } else {
      brume_reject("no such zone");
    }
  } else if (brume_is(op, "kinds")) {
    brume_builder list = {0};
    brume_push(&list, brume_missing());
    brume_push(&list, BRUME_OBJECT({"deep", brume_bool(true)}));
    brume_emit(BRUME_OBJECT({"nan", brume_float(__builtin_nan(""))}, {"time", brume_time(1500000000)},
                            {"bytes", brume_bytes(brume_string("\xff"))}, {"json", brume_json(brume_string("[1,\n2]"))},
                            {"list", brume_list(list)}));
  } else if (brume_is(op, "payload")) {
    brume_str payload = brume_payload(rec);
    BRUME_SEND(.value = brume_bytes(payload), .tombstone = !payload.ptr);
  } else if (brume_is(op, "meta")) {
    brume_headers metadata = brume_metadata(rec);
    brume_builder names = {0};
    for (uint32_t i = 0; i < metadata.count; i++) brume_push(&names, brume_text(metadata.items[i].name));
    BRUME_SEND(.metadata = metadata, .value = BRUME_OBJECT({"names", brume_list(names)}));
  } else if (brume_is(op, "route")) {
    brume_header header = {.name = brume_string("h"), .value = brume_string("v")};
    BRUME_SEND(.port = alarm, .key = brume_text(name), .time = brume_time(at), .metadata = {&header, 1}, .forward = true);
  } else if (brume_is(op, "set")) {
    brume_set(cell, arg);
  } else if (brume_is(op, "get")) {
    brume_emit(BRUME_OBJECT({"cell", brume_get(cell)}));
  } else if (brume_is(op, "swap")) {
    brume_value old = brume_get(cell);
    brume_set(cell, brume_text(name));
    brume_set(cell, arg);
    brume_emit(BRUME_OBJECT({"cell", old}));
  } else if (brume_is(op, "put")) {
    brume_map_put(words, name, arg);
  } else if (brume_is(op, "lookup")) {
    brume_emit(BRUME_OBJECT({"word", brume_map_get(words, name)}));
  } else if (brume_is(op, "delete")) {
    brume_map_delete(words, name);
  } else if (brume_is(op, "all")) {
    walk(brume_walk_all(words));
  } else if (brume_is(op, "from")) {
    walk(brume_walk_from(words, name));
  } else if (brume_is(op, "back")) {
    walk(brume_walk_back(words));
  } else if (brume_is(op, "before")) {
    walk(brume_walk_before(words, name));
  } else if (brume_is(op, "number")) {
    brume_map_put(numbers, brume_int_key(at), brume_int(id));
  } else if (brume_is(op, "drain")) {
    for (brume_walk entries = brume_walk_all(numbers); brume_step(&entries);) {
      brume_map_delete(numbers, entries.key);
      brume_emit(BRUME_OBJECT({"at", brume_int(brume_key_int(entries.key))}, {"id", entries.value}));
    }
  } else if (brume_is(op, "timer")) {
    brume_set_timer(timer);
  } else if (brume_is(op, "cancel")) {
    brume_cancel_timer(timer);
  } else if (brume_is(op, "timers")) {
    for (timer.id = 0; timer.id < id; timer.id++) brume_set_timer(timer);
  } else if (brume_is(op, "count")) {
    brume_count(seen, at);
  } else if (brume_is(op, "log")) {
    brume_log((brume_level)id, brume_c_string(name));
  } else if (brume_is(op, "fail")) {
    brume_set(cell, arg);
    brume_emit(arg);
    brume_reject(brume_c_string(name));
  } else if (brume_is(op, "panic")) {
    brume_set(cell, arg);
    brume_panic(brume_c_string(name));
  }
}

// Reports the timer, and then does what its id says.
void brume_wake(brume_timer t) {
  brume_emit(BRUME_OBJECT({"id", brume_int(t.id)}, {"at", brume_int(t.time)}, {"watermark", watermark()},
                          {"cell", brume_get(cell)}, {"ending", brume_ending() ? brume_text(brume_key()) : brume_missing()}));
  brume_timer next = {t.time, 9, t.clock};
  switch (t.id) {
  case 1:
    brume_set_timer((brume_timer){t.time + 10, 1, t.clock});
    break;
  case 2:
    brume_set_timer((brume_timer){.time = t.time - 5});
    break;
  case 3:
    brume_cancel_timer(next);
    break;
  case 4:
    brume_cancel_timer(next);
    brume_set_timer(next);
    break;
  case 5:
    brume_reject("the timer failed");
    break;
  case 6:
    brume_panic("the timer panicked");
  }
}

void brume_upgrade(uint32_t from) { brume_set(cell, brume_int(10 * brume_get(cell).integer + from)); }

void brume_merge(brume_part part) {
  int64_t own = brume_get(cell).integer, added = brume_part_get(part, cell).integer;
  brume_set(cell, brume_int(100 * own + 10 * added + brume_watermark()));
}
