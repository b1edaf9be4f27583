// The guest's side of Brume's module ABI. It is one file so that a project can vendor it in one step.
#include "brume.h"

#define IMPORT(name) __attribute__((import_module("brume"), import_name(name)))
#define EXPORT(name) __attribute__((export_name(name)))
#define NOINLINE __attribute__((noinline))
#define WEAK __attribute__((weak))
#define copy __builtin_memcpy

IMPORT("get") int32_t host_get(uint32_t key, uint32_t map, const char *entry, uint32_t len, char *out, uint32_t cap);
IMPORT("put") void host_put(uint32_t key, uint32_t map, const char *entry, uint32_t len, const char *value, uint32_t size);
IMPORT("delete") void host_delete(uint32_t key, uint32_t map, const char *entry, uint32_t len);
IMPORT("scan")
int32_t host_scan(uint32_t key, uint32_t map, const char *from, uint32_t len, uint32_t reverse, char *out, uint32_t cap);
IMPORT("parse") int32_t host_parse(uint32_t as, const char *text, uint32_t len, char *out, uint32_t cap);
IMPORT("zone_offset") int32_t host_zone_offset(const char *name, uint32_t len, int64_t time);
IMPORT("log") void host_log(uint32_t level, const char *text, uint32_t len);

WEAK void brume_wake(brume_timer timer);
WEAK void brume_upgrade(uint32_t from);
WEAK void brume_merge(brume_part part);

enum { KIND_END = 11 };
enum { EFFECT_RECORD = 1, EFFECT_TIMER, EFFECT_EMIT, EFFECT_REJECT, EFFECT_VALUE, EFFECT_TIMERS, EFFECT_COUNT };
enum { EMIT_KEY = 1, EMIT_TIME = 2, EMIT_METADATA = 4, EMIT_TOMBSTONE = 8 };
enum { META_LOCAL = 1, META_NULL = 2 };
enum { PARSE_NUMBER, PARSE_DURATION, PARSE_TIME, PARSE_JSON };
enum { LOG_REASON = 4, MAX_TIMERS = 1024, PAGE = 65536 };

// The compiler may call these two even with no libc.

WEAK size_t strlen(const char *s) {
  size_t len = 0;
  while (s[len]) len++;
  return len;
}

WEAK int memcmp(const void *a, const void *b, size_t len) {
  for (const unsigned char *x = a, *y = b; len > 0; x++, y++, len--)
    if (*x != *y) return *x - *y;
  return 0;
}

void brume_log(brume_level level, const char *text) { host_log(level, text, strlen(text)); }

_Noreturn void brume_panic(const char *reason) {
  host_log(LOG_REASON, reason, strlen(reason));
  __builtin_trap();
}

static void require(bool condition, const char *reason) {
  if (!condition) brume_panic(reason);
}

// Memory
//
// The heap is a stack: what the set-up took stays at its bottom, and each call starts again above
// that. Scratch is a piece of a call's memory, and each handler starts again at its beginning.

extern char __heap_base;
static uint64_t heap_floor, heap_top;
static brume_builder scratch;

static uint64_t aligned(uint64_t size) { return (size + 7) & ~UINT64_C(7); }

NOINLINE static void *heap_alloc(uint64_t size) {
  uint64_t start = aligned(heap_top), have = __builtin_wasm_memory_size(0);
  heap_top = start + size;
  uint64_t want = heap_top / PAGE + 1;
  require(heap_top <= INT32_MAX && (want <= have || __builtin_wasm_memory_grow(0, want - have) != SIZE_MAX),
          "out of memory; raise the actor's memory");
  return (void *)(uintptr_t)start;
}

static void *heap_zeroed(uint64_t size) { return __builtin_memset(heap_alloc(size), 0, size); }

NOINLINE static void *scratch_alloc(uint64_t size) {
  size = aligned(size);
  if (size >= scratch.cap - scratch.len) {
    uint64_t cap = size + scratch.cap + scratch.cap / 2 + 1024;
    scratch = (brume_builder){heap_alloc(cap), 0, cap};
  }
  scratch.len += size;
  return scratch.ptr + scratch.len - size;
}

void *brume_alloc(size_t size) { return __builtin_memset(scratch_alloc(size), 0, size); }

// Writing

// The reply outlives handlers, so it alone grows on the heap.
static brume_builder reply;

NOINLINE static void grow(brume_builder *b, uint32_t more) {
  uint64_t cap = 2 * (uint64_t)b->len + more + 128;
  char *ptr = b == &reply ? heap_alloc(cap) : scratch_alloc(cap);
  if (b->len) copy(ptr, b->ptr, b->len);
  b->ptr = ptr;
  b->cap = cap;
}

static char *extend(brume_builder *b, uint32_t len) {
  if (len > b->cap - b->len) grow(b, len);
  b->len += len;
  return b->ptr + b->len - len;
}

NOINLINE static void put_u8(brume_builder *b, uint8_t n) { *extend(b, 1) = (char)n; }
NOINLINE static void put_u32(brume_builder *b, uint32_t n) { copy(extend(b, 4), &n, 4); }
NOINLINE static void put_i64(brume_builder *b, int64_t n) { copy(extend(b, 8), &n, 8); }

NOINLINE static void put(brume_builder *b, brume_str s) {
  if (s.len) copy(extend(b, s.len), s.ptr, s.len);
}

static void put_str(brume_builder *b, brume_str s) {
  put_u32(b, s.len);
  put(b, s);
}

static brume_str built(brume_builder b) { return (brume_str){b.ptr, b.len}; }

NOINLINE void brume_push(brume_builder *b, brume_value v) {
  put_u8(b, v.kind);
  switch (v.kind) {
  case BRUME_MISSING:
  case BRUME_NULL:
    break;
  case BRUME_BOOL:
    put_u8(b, v.integer != 0);
    break;
  case BRUME_INT:
  case BRUME_FLOAT:
  case BRUME_TIME:
    put_i64(b, v.integer);
    break;
  case BRUME_TEXT:
  case BRUME_JSON:
  case BRUME_BYTES:
    put_str(b, v.text);
    break;
  case BRUME_LIST:
  case BRUME_TABLE:
    put(b, v.text);
    put_u8(b, KIND_END);
  }
}

NOINLINE void brume_add(brume_builder *table, const char *name, brume_value value) {
  brume_push(table, brume_c_text(name));
  brume_push(table, value);
}

NOINLINE brume_value brume_table_of(const brume_member *members, size_t count) {
  brume_builder table = {0};
  for (size_t i = 0; i < count; i++) brume_add(&table, members[i].name, members[i].value);
  return brume_table(table);
}

// Joins C strings, up to a NULL.
#define JOIN(...) join((const char *[]){__VA_ARGS__, NULL})
NOINLINE static const char *join(const char **parts) {
  brume_builder text = {0};
  for (; *parts; parts++) put(&text, brume_string(*parts));
  put_u8(&text, 0);
  return text.ptr;
}

const char *brume_c_string(brume_str s) { return copy(brume_alloc(s.len + 1), s.len ? s.ptr : "", s.len); }

// Reading

static brume_str take_str(const char **at) {
  brume_str s = {*at + 4, 0};
  copy(&s.len, *at, 4);
  *at = s.ptr + s.len;
  return s;
}

NOINLINE static brume_value take_value(const char **at) {
  brume_value v = {.kind = (brume_kind)*(*at)++};
  switch (v.kind) {
  case BRUME_MISSING:
  case BRUME_NULL:
    break;
  case BRUME_BOOL:
    v.integer = *(*at)++ != 0;
    break;
  case BRUME_INT:
  case BRUME_FLOAT:
  case BRUME_TIME:
    copy(&v.integer, *at, 8);
    *at += 8;
    break;
  case BRUME_TEXT:
  case BRUME_JSON:
  case BRUME_BYTES:
    v.text = take_str(at);
    break;
  case BRUME_LIST:
  case BRUME_TABLE:
    for (v.text.ptr = *at; **at != KIND_END;) take_value(at);
    v.text.len = (uint32_t)((*at)++ - v.text.ptr);
  }
  return v;
}

static brume_value decode(const char *encoded) { return take_value(&encoded); }

bool brume_next(brume_value *list, brume_value *element) {
  if (list->kind < BRUME_LIST || list->text.len == 0) return false;
  const char *start = list->text.ptr;
  *element = take_value(&list->text.ptr);
  list->text.len -= (uint32_t)(list->text.ptr - start);
  return true;
}

bool brume_next_member(brume_value *table, brume_str *name, brume_value *value) {
  brume_value text;
  if (table->kind != BRUME_TABLE || !brume_next(table, &text)) return false;
  *name = text.text;
  return brume_next(table, value);
}

NOINLINE brume_value brume_lookup(brume_value table, const char *name) {
  brume_value found = brume_missing(), value;
  for (brume_str member; brume_next_member(&table, &member, &value);)
    if (brume_is(member, name)) found = value;
  return found;
}

// Comparing and converting

static bool same(brume_str a, brume_str b) { return a.len == b.len && memcmp(a.ptr, b.ptr, a.len) == 0; }

NOINLINE bool brume_is(brume_str s, const char *other) { return same(s, brume_string(other)); }

// Turns a float that is a whole number into an int.
static brume_value exact(brume_value v) {
  bool whole = v.kind == BRUME_FLOAT && v.real >= -0x1p63 && v.real < 0x1p63 && (double)(int64_t)v.real == v.real;
  return whole ? brume_int((int64_t)v.real) : v;
}

bool brume_equal_slow(const brume_value *x, const brume_value *y) {
  brume_value a = exact(*x), b = exact(*y);
  if (a.kind != b.kind) return false;
  if (a.kind == BRUME_BOOL || a.kind == BRUME_INT || a.kind == BRUME_TIME) return a.integer == b.integer;
  if (a.kind == BRUME_FLOAT) return a.real == b.real;
  return !brume_present(a) || same(a.text, b.text);
}

// Says whether an import's result of this length did not fit, and if so makes room for a second try.
static bool must_retry(brume_builder *out, int32_t len) {
  if (len < 0 || (uint32_t)len <= out->cap) return false;
  grow(out, (uint32_t)len + out->cap);
  return true;
}

NOINLINE static brume_value parse(uint32_t as, brume_str text) {
  char word[9];
  brume_builder out = {word, 0, sizeof word};
  if (as == PARSE_JSON) grow(&out, 2 * text.len);
  int32_t len;
  do len = host_parse(as, text.ptr, text.len, out.ptr, out.cap);
  while (must_retry(&out, len));
  return len < 0 ? brume_missing() : decode(out.ptr);
}

static brume_value as_bool(brume_value v) {
  static const char *const spellings[] = {"false", "true", "False", "True", "FALSE", "TRUE", "0", "1"};
  for (size_t i = 0; v.kind == BRUME_TEXT && i < sizeof spellings / sizeof *spellings; i++)
    if (brume_is(v.text, spellings[i])) return brume_bool(i % 2);
  v = exact(v);
  bool fits = v.kind == BRUME_BOOL || (v.kind == BRUME_INT && (uint64_t)v.integer <= 1);
  return fits ? brume_bool(v.integer) : brume_missing();
}

// The host tells an epoch's unit by its size, and takes it as text.
static brume_value epoch(int64_t n) {
  char digits[20], *end = digits + sizeof digits, *at = end;
  uint64_t rest = n < 0 ? -(uint64_t)n : (uint64_t)n;
  do *--at = (char)('0' + rest % 10);
  while (rest /= 10);
  if (n < 0) *--at = '-';
  return parse(PARSE_TIME, (brume_str){at, (uint32_t)(end - at)});
}

static const struct {
  const char *name, *noun;
  brume_kind kind;
} types[] = {
    [BRUME_AS_TEXT] = {"text", "text", BRUME_TEXT},
    [BRUME_AS_INT] = {"int", "a whole number", BRUME_INT},
    [BRUME_AS_FLOAT] = {"float", "a number", BRUME_FLOAT},
    [BRUME_AS_BOOL] = {"bool", "true or false", BRUME_BOOL},
    [BRUME_AS_DURATION] = {"duration", "a duration such as \"90s\"", BRUME_INT},
    [BRUME_AS_LIST] = {"list", "a list", BRUME_LIST},
    [BRUME_AS_TABLE] = {"table", "a table", BRUME_TABLE},
    [BRUME_AS_TIME] = {"text", "a time", BRUME_TIME},
};

NOINLINE brume_value brume_as(brume_value v, brume_type type) {
  switch (type) {
  case BRUME_AS_TEXT:
    break;
  case BRUME_AS_INT:
  case BRUME_AS_FLOAT:
    if (v.kind == BRUME_TEXT || v.kind == BRUME_JSON) v = parse(PARSE_NUMBER, v.text);
    if (type == BRUME_AS_INT) v = exact(v);
    if (type == BRUME_AS_FLOAT && v.kind == BRUME_INT) v = brume_float((double)v.integer);
    break;
  case BRUME_AS_BOOL:
    return as_bool(v);
  case BRUME_AS_DURATION:
    // A bare number is refused, since its unit would be a guess.
    return v.kind == BRUME_TEXT ? parse(PARSE_DURATION, v.text) : brume_missing();
  case BRUME_AS_LIST:
  case BRUME_AS_TABLE:
    if (v.kind == BRUME_JSON) v = parse(PARSE_JSON, v.text);
    break;
  case BRUME_AS_TIME:
    if (v.kind == BRUME_TEXT) v = parse(PARSE_TIME, v.text);
    if (v.kind == BRUME_INT) v = epoch(v.integer);
  }
  return v.kind == types[type].kind ? v : brume_missing();
}

bool brume_zone_offset(brume_str zone, brume_instant at, int32_t *seconds) {
  *seconds = host_zone_offset(zone.ptr, zone.len, at);
  return *seconds != INT32_MIN;
}

// The set-up

typedef struct {
  brume_builder list;
  uint32_t count;
} names;

static struct setup {
  bool done;
  brume_value message, name, summary;
  names fields, values, maps, ports, counters, losses;
  brume_builder upgrades_from, params, problems;
  bool payload, metadata, event_timers;
  uint32_t state_version;
} setup;

static struct setup *open_setup(void) {
  require(!setup.done, "params and declarations belong in brume_setup");
  return &setup;
}

// State is never shared: two handles with one name are a mistake, which Brume reports.
NOINLINE static uint32_t declare(names *all, const char *name, bool shared) {
  open_setup();
  brume_value rest = brume_list(all->list), known;
  for (uint32_t i = 0; shared && brume_next(&rest, &known); i++)
    if (brume_is(known.text, name)) return i;
  brume_push(&all->list, brume_c_text(name));
  return all->count++;
}

brume_field brume_declare_field(const char *name) { return (brume_field){declare(&setup.fields, name, true)}; }
brume_state brume_declare_state(const char *name) { return (brume_state){declare(&setup.values, name, false)}; }
brume_map brume_declare_map(const char *name) { return (brume_map){declare(&setup.maps, name, false)}; }
brume_port brume_declare_port(const char *name) { return (brume_port){1 + declare(&setup.ports, name, true)}; }
brume_counter brume_declare_counter(const char *name) { return (brume_counter){declare(&setup.counters, name, true)}; }

brume_counter brume_declare_loss_counter(const char *name) {
  declare(&setup.losses, name, true);
  return brume_declare_counter(name);
}

void brume_need_payload(void) { open_setup()->payload = true; }
void brume_need_metadata(void) { open_setup()->metadata = true; }
void brume_need_event_timers(void) { open_setup()->event_timers = true; }
void brume_state_version(uint32_t version) { open_setup()->state_version = version; }
void brume_upgrades_from(uint32_t version) { brume_push(&open_setup()->upgrades_from, brume_int(version)); }

void brume_about(const char *name, const char *summary) {
  setup.name = brume_c_text(JOIN(name));
  setup.summary = brume_c_text(JOIN(summary));
}

brume_value brume_sources(void) { return brume_lookup(setup.message, "sources"); }

NOINLINE void brume_problem(const char *param, const char *message) {
  brume_push(&open_setup()->problems, BRUME_OBJECT({"param", brume_c_text(param)}, {"message", brume_c_text(message)}));
}

brume_value brume_param(brume_param_spec spec) {
  brume_push(&open_setup()->params,
             BRUME_OBJECT({"name", brume_c_text(spec.name)}, {"type", brume_c_text(types[spec.type].name)},
                          {"help", brume_c_text(spec.help ? spec.help : "")}, {"required", brume_bool(spec.required)},
                          {"default", spec.fallback}, {"shapes_state", brume_bool(spec.shapes_state)}));
  brume_value given = brume_lookup(brume_lookup(setup.message, "params"), spec.name);
  brume_value value = brume_as(given, spec.type);
  if (brume_present(value)) return value;
  if (brume_present(given)) {
    brume_problem(spec.name, JOIN("must be ", types[spec.type].noun));
  } else if (spec.required) {
    brume_problem(spec.name, "is required");
  }
  return brume_as(spec.fallback, spec.type);
}

// The batch, as it lies in memory

typedef struct {
  uint32_t offset, len;
} span;

typedef struct {
  span keys, records;
  brume_instant now;
  volatile uint32_t cursor; // only the host reads it, after a trap
  uint32_t flags;
} wire_header;

typedef struct {
  span key, timers;
  brume_instant watermark;
  uint32_t version, unused;
  span values[];
} wire_key;

typedef struct {
  uint32_t key, source;
  brume_instant time, watermark, arrival;
  span payload, metadata;
  brume_wire_field fields[];
} wire_record;

_Static_assert(sizeof(wire_header) == 32 && sizeof(wire_key) == 32 && sizeof(wire_record) == 48 &&
                   sizeof(brume_wire_field) == 16 && sizeof(brume_timer) == 16,
               "the structs must match the ABI");

// The call in progress

typedef struct {
  brume_timer timer;
  bool came; // with the batch, rather than being set in this call
} pending;

typedef struct {
  const wire_key *wire;
  brume_builder *changes; // for each value, with no ptr if it is unchanged; NULL if all are
  pending *timers;
  uint32_t timer_count, timer_cap;
  bool timers_changed;
} key_state;

static wire_header *message;

static struct {
  key_state *keys;
  int64_t *counts;
  // The handler in progress.
  key_state *key;
  brume_instant watermark;
  enum { CAUSE_NONE, CAUSE_RECORD, CAUSE_TIMER, CAUSE_STATED } cause;
  uint32_t record;
  brume_timer timer;
} call;

static const char *at_offset(uint32_t offset) { return (const char *)message + offset; }
static brume_str follow(span s) { return (brume_str){at_offset(s.offset), s.len}; }

static key_state *current(void) {
  require(call.key, "there is no current key in brume_setup");
  return call.key;
}

static uint32_t key_index(void) { return (uint32_t)(current() - call.keys); }

brume_str brume_key(void) { return follow(current()->wire->key); }
brume_instant brume_now(void) { return call.key ? message->now : BRUME_NO_TIME; }
brume_instant brume_watermark(void) { return call.watermark; }
enum { FLAG_ENDING = 1, FLAG_PARTIAL = 16, FLAG_MERGE = 32 };

bool brume_ending(void) { return call.key && message->flags & FLAG_ENDING; }

// Records

static const wire_record *wire_of(const brume_record *rec) { return (const wire_record *)rec->fields - 1; }

NOINLINE static void reject_field(brume_field field, brume_kind found, brume_type wanted) {
  static const char *const nouns[] = {"missing", "null", "true or false", "a whole number", "a number", "text", "JSON"};
  brume_value rest = brume_list(setup.fields.list), name = brume_missing();
  for (uint32_t i = 0; i <= field.index; i++) brume_next(&rest, &name);
  const char *reason = JOIN("field \"", brume_c_string(name.text), "\" is ", nouns[found]);
  brume_reject(found > BRUME_NULL ? JOIN(reason, ", not ", types[wanted].noun) : reason);
}

bool brume_read(const brume_record *rec, brume_field field, brume_type type, brume_value *out) {
  brume_value given = brume_value_of(rec, field);
  *out = given.kind == types[type].kind && type != BRUME_AS_DURATION ? given : brume_as(given, type);
  if (!brume_present(*out)) reject_field(field, given.kind, type);
  return brume_present(*out);
}

brume_str brume_payload(const brume_record *rec) {
  require(setup.payload, "call brume_need_payload to read payloads");
  span payload = wire_of(rec)->payload;
  return payload.offset ? follow(payload) : (brume_str){NULL, 0};
}

brume_headers brume_metadata(const brume_record *rec) {
  require(setup.metadata, "call brume_need_metadata to read metadata");
  brume_str wire = follow(wire_of(rec)->metadata);
  uint32_t count = 0;
  if (wire.len) copy(&count, wire.ptr, 4);
  brume_header *items = scratch_alloc((uint64_t)count * sizeof *items);
  const char *at = wire.ptr + 4;
  for (brume_header *item = items; item < items + count; item++) {
    char flags = *at++;
    item->local = flags & META_LOCAL;
    item->name = take_str(&at);
    item->value = take_str(&at);
    if (flags & META_NULL) item->value = (brume_str){NULL, 0};
  }
  return (brume_headers){items, count};
}

// Keyed values

static bool is_changed(const key_state *key, uint32_t index) { return key->changes && key->changes[index].ptr; }

static brume_str stored(const key_state *key, uint32_t index) {
  return is_changed(key, index) ? built(key->changes[index]) : follow(key->wire->values[index]);
}

brume_value brume_get(brume_state state) {
  brume_str encoded = stored(current(), state.index);
  if (encoded.len == 0) return brume_missing();
  if (*encoded.ptr == BRUME_BOOL) return brume_bool(encoded.ptr[1]);
  if (*encoded.ptr == BRUME_INT || *encoded.ptr == BRUME_FLOAT) {
    brume_value number = {.kind = (brume_kind)*encoded.ptr};
    copy(&number.integer, encoded.ptr + 1, 8);
    return number;
  }
  // A later brume_set may overwrite a change, so a value that points into one gets a copy.
  if (is_changed(call.key, state.index)) encoded.ptr = copy(scratch_alloc(encoded.len), encoded.ptr, encoded.len);
  return decode(encoded.ptr);
}

brume_value brume_part_get(brume_part part, brume_state state) {
  key_state *key = current();
  call.key = &call.keys[part.index];
  brume_value value = brume_get(state);
  call.key = key;
  return value;
}

void brume_set(brume_state state, brume_value value) {
  key_state *key = current();
  // The reply lends the room to encode it.
  uint32_t start = reply.len;
  if (value.kind != BRUME_MISSING) brume_push(&reply, value);
  brume_str encoded = {reply.ptr + start, reply.len - start};
  reply.len = start;
  if (same(encoded, stored(key, state.index))) return;

  // Overwriting the last change makes memory follow the keys and not the records.
  if (!key->changes) key->changes = heap_zeroed(setup.values.count * sizeof(brume_builder));
  brume_builder *change = &key->changes[state.index];
  if (!change->ptr || encoded.len > change->cap) {
    change->cap += encoded.len;
    change->ptr = heap_alloc(change->cap);
  }
  change->len = 0;
  put(change, encoded);
}

// Maps

brume_value brume_map_get(brume_map map, brume_str key) {
  brume_builder out = {0};
  grow(&out, 0);
  int32_t len;
  do len = host_get(key_index(), map.index, key.ptr, key.len, out.ptr, out.cap);
  while (must_retry(&out, len));
  return len < 0 ? brume_missing() : decode(out.ptr);
}

void brume_map_put(brume_map map, brume_str key, brume_value value) {
  // The host copies the value, so the reply can lend the room.
  uint32_t start = reply.len;
  brume_push(&reply, value);
  host_put(key_index(), map.index, key.ptr, key.len, reply.ptr + start, reply.len - start);
  reply.len = start;
}

void brume_map_delete(brume_map map, brume_str key) { host_delete(key_index(), map.index, key.ptr, key.len); }

// Big-endian with the sign flipped, so that negative numbers come first.
brume_str brume_int_key(int64_t n) {
  uint64_t sorted = __builtin_bswap64((uint64_t)(n ^ INT64_MIN));
  return (brume_str){copy(scratch_alloc(8), &sorted, 8), 8};
}

int64_t brume_key_int(brume_str key) {
  require(key.len == 8, "a map's key was not made by brume_int_key");
  uint64_t sorted;
  copy(&sorted, key.ptr, 8);
  return (int64_t)__builtin_bswap64(sorted) ^ INT64_MIN;
}

brume_walk brume_walk_from(brume_map map, brume_str start) { return (brume_walk){.key = start, .map = map}; }
brume_walk brume_walk_all(brume_map map) { return (brume_walk){.map = map}; }
brume_walk brume_walk_back(brume_map map) { return (brume_walk){.map = map, .reverse = true}; }

// To the host an empty key means the end, here and in brume_step, though nothing is before it.
brume_walk brume_walk_before(brume_map map, brume_str end) {
  return (brume_walk){.key = end, .map = map, .reverse = true, .done = end.len == 0};
}

bool brume_step(brume_walk *walk) {
  if (walk->done) return false;
  // The last key lies where the next result will go, so it is copied to room that the reply lends.
  uint32_t start = reply.len;
  put(&reply, walk->key);
  if (walk->started && !walk->reverse) put_u8(&reply, 0);
  brume_builder *out = &walk->found;
  if (!walk->started) grow(out, 0);
  int32_t len;
  do len = host_scan(key_index(), walk->map.index, reply.ptr + start, reply.len - start, walk->reverse, out->ptr, out->cap);
  while (must_retry(out, len));
  reply.len = start;
  walk->started = true;
  if (len >= 0) {
    const char *at = out->ptr;
    walk->key = take_str(&at);
    walk->value = decode(at);
  }
  walk->done = len < 0 || (walk->reverse && walk->key.len == 0);
  return len >= 0;
}

// Timers

static bool before(brume_timer a, brume_timer b) {
  return a.clock != b.clock ? a.clock < b.clock : a.time != b.time ? a.time < b.time : a.id < b.id;
}

// Finds a timer's place, and says whether it is there.
static bool find_timer(const key_state *key, brume_timer timer, uint32_t *place) {
  uint32_t low = 0;
  for (uint32_t high = key->timer_count; low < high;) {
    uint32_t middle = (low + high) / 2;
    if (before(key->timers[middle].timer, timer)) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  *place = low;
  return low < key->timer_count && !before(timer, key->timers[low].timer);
}

NOINLINE static brume_timer remove_timer(key_state *key, uint32_t place) {
  pending *at = key->timers + place;
  brume_timer timer = at->timer;
  __builtin_memmove(at, at + 1, (--key->timer_count - place) * sizeof *at);
  key->timers_changed = true;
  return timer;
}

void brume_set_timer(brume_timer timer) {
  require(brume_wake, "define brume_wake to set timers");
  require(timer.clock == BRUME_WALL_CLOCK || setup.event_timers, "call brume_need_event_timers to set event timers");
  key_state *key = current();
  uint32_t place;
  if (find_timer(key, timer, &place)) return;
  require(key->timer_count < MAX_TIMERS, "a key may have at most 1024 timers");
  if (key->timer_count == key->timer_cap) {
    key->timer_cap = 2 * key->timer_cap + 2;
    key->timers = copy(heap_alloc(key->timer_cap * sizeof(pending)), key->timers, key->timer_count * sizeof(pending));
  }
  pending *at = key->timers + place;
  __builtin_memmove(at + 1, at, (key->timer_count++ - place) * sizeof *at);
  *at = (pending){timer, false};
  key->timers_changed = true;
}

void brume_cancel_timer(brume_timer timer) {
  uint32_t place;
  if (find_timer(current(), timer, &place)) remove_timer(call.key, place);
}

bool brume_timer_at(uint32_t place, brume_timer *timer) {
  if (place >= current()->timer_count) return false;
  *timer = call.key->timers[place].timer;
  return true;
}

// Effects

NOINLINE static void state_cause(void) {
  require(call.cause != CAUSE_NONE, "only brume_receive and brume_wake can emit or reject");
  if (call.cause == CAUSE_RECORD) {
    put_u8(&reply, EFFECT_RECORD);
    put_u32(&reply, call.record);
  } else if (call.cause == CAUSE_TIMER) {
    put_u8(&reply, EFFECT_TIMER);
    put_u32(&reply, key_index());
    put_u32(&reply, call.timer.clock);
    put_i64(&reply, call.timer.time);
  }
  call.cause = CAUSE_STATED;
}

void brume_send(brume_output out) {
  bool key = out.key.kind == BRUME_TEXT || out.key.kind == BRUME_BYTES, time = out.time.kind == BRUME_TIME;
  require(key || !brume_present(out.key), "a new key must be text");
  require(time || !brume_present(out.time), "a new time must be made by brume_time");
  state_cause();
  put_u8(&reply, EFFECT_EMIT);
  put_u32(&reply, out.port.index);
  put_u8(&reply, (key ? EMIT_KEY : 0) | (time ? EMIT_TIME : 0) | (out.metadata.count ? EMIT_METADATA : 0) |
                     (out.tombstone ? EMIT_TOMBSTONE : 0));
  if (key) put_str(&reply, out.key.text);
  if (time) put_i64(&reply, out.time.time);
  if (out.metadata.count) put_u32(&reply, out.metadata.count);
  for (uint32_t i = 0; i < out.metadata.count; i++) {
    const brume_header *item = &out.metadata.items[i];
    put_u8(&reply, (item->local ? META_LOCAL : 0) | (item->value.ptr ? 0 : META_NULL));
    put_str(&reply, item->name);
    put_str(&reply, item->value);
  }
  // On the wire, a missing value stands for the cause's payload.
  brume_push(&reply, out.forward ? brume_missing() : brume_present(out.value) ? out.value : brume_null());
}

void brume_emit(brume_value value) { BRUME_SEND(.value = value); }

void brume_reject(const char *reason) {
  state_cause();
  put_u8(&reply, EFFECT_REJECT);
  put_str(&reply, brume_string(reason));
}

void brume_count(brume_counter counter, int64_t n) {
  require(call.key, "there is nothing to count in brume_setup");
  call.counts[counter.index] += n;
}

// A batch, in the order that the ABI lays down

static void begin_handler(void) { scratch.len = 0; }

NOINLINE static void wake(brume_timer timer) {
  begin_handler();
  // An earlier version of the actor may have left timers that this one has no use for.
  if (brume_wake) brume_wake(timer);
}

static bool event_is_due(brume_instant watermark) {
  const key_state *key = call.key;
  return key->timer_count && key->timers[0].timer.clock == BRUME_EVENT_CLOCK && key->timers[0].timer.time <= watermark;
}

// Fires the event timers that a handler set in the past, under its cause and watermark.
static void catch_up(void) {
  while (event_is_due(call.watermark)) wake(remove_timer(call.key, 0));
}

// Fires one of the current key's timers as a cause of its own.
NOINLINE static void fire(uint32_t place) {
  call.cause = CAUSE_TIMER;
  call.timer = remove_timer(call.key, place);
  call.watermark = call.timer.clock == BRUME_EVENT_CLOCK ? call.timer.time : BRUME_NO_TIME;
  wake(call.timer);
  if (!brume_ending()) catch_up();
}

static void advance(brume_instant watermark) {
  while (event_is_due(watermark)) fire(0);
}

// Fires the timers that came with the batch and are due: by the wall clock, or by the end of the input.
static void fire_given(void) {
  for (uint32_t i = 0; i < call.key->timer_count;) {
    const pending *p = &call.key->timers[i];
    if (p->came && (brume_ending() || (p->timer.clock == BRUME_WALL_CLOCK && p->timer.time <= message->now))) {
      fire(i);
      i = 0; // the handler may have changed any of them
    } else {
      i++;
    }
  }
}

static void load_key(uint32_t index) {
  size_t size = sizeof(wire_key) + setup.values.count * sizeof(span);
  const wire_key *wire = (const wire_key *)at_offset(message->keys.offset + index * size);
  uint32_t count = wire->timers.len;
  call.key = &call.keys[index];
  *call.key = (key_state){.wire = wire, .timer_count = count, .timer_cap = count};
  if (count) call.key->timers = heap_alloc(count * sizeof(pending));
  const brume_timer *timers = (const brume_timer *)at_offset(wire->timers.offset);
  for (uint32_t i = 0; i < count; i++) call.key->timers[i] = (pending){timers[i], true};
  if (wire->version != setup.state_version && brume_upgrade) {
    begin_handler();
    brume_upgrade(wire->version);
  }
}

// A partial batch ends where a timer comes due.
static bool must_stop(brume_instant watermark) { return message->flags & FLAG_PARTIAL && event_is_due(watermark); }

// Handles a record, and says whether to go on.
static bool receive(uint32_t index) {
  size_t size = sizeof(wire_record) + setup.fields.count * sizeof(brume_wire_field);
  const wire_record *wire = (const wire_record *)at_offset(message->records.offset + index * size);
  call.key = &call.keys[wire->key];
  if (must_stop(wire->watermark)) return false;
  advance(wire->watermark);

  message->cursor = index + 1;
  call.cause = CAUSE_RECORD;
  call.record = index;
  call.watermark = wire->watermark;
  begin_handler();
  brume_receive(&(brume_record){follow(call.key->wire->key), wire->time, wire->arrival, wire->source,
                                at_offset(0), wire->fields});
  if (must_stop(wire->watermark)) return false;
  catch_up();
  message->cursor = 0;
  return true;
}

static void run(uint32_t keys) {
  for (call.key = call.keys; call.key < call.keys + keys; call.key++) fire_given();
  if (brume_ending()) return;
  for (uint32_t i = 0; i < message->records.len; i++) {
    if (!receive(i)) return;
  }
  for (call.key = call.keys; call.key < call.keys + keys; call.key++) advance(call.key->wire->watermark);
}

static void merge(uint32_t keys) {
  call.key = call.keys;
  for (uint32_t i = 1; i < keys; i++) {
    const key_state *part = &call.keys[i];
    for (uint32_t t = 0; t < part->timer_count; t++) brume_set_timer(part->timers[t].timer);
    call.watermark = part->wire->watermark;
    begin_handler();
    brume_merge((brume_part){i});
  }
}

static void report_key(const key_state *key, uint32_t index) {
  for (uint32_t i = 0; key->changes && i < setup.values.count; i++) {
    if (!is_changed(key, i)) continue;
    put_u8(&reply, EFFECT_VALUE);
    put_u32(&reply, index);
    put_u32(&reply, i);
    put_str(&reply, stored(key, i));
  }
  if (!key->timers_changed) return;
  put_u8(&reply, EFFECT_TIMERS);
  put_u32(&reply, index);
  put_u32(&reply, key->timer_count);
  for (uint32_t i = 0; i < key->timer_count; i++)
    put(&reply, (brume_str){(const char *)&key->timers[i].timer, sizeof(brume_timer)});
}

// Fills in the length that a reply starts with.
static const char *seal(void) {
  uint32_t len = reply.len - 4;
  return copy(reply.ptr, &len, 4);
}

EXPORT("brume_abi_1") void brume_abi_1(void) {}

EXPORT("brume_buffer") void *brume_buffer(uint32_t len) {
  heap_top = setup.done ? heap_floor : (uintptr_t)&__heap_base;
  message = heap_alloc(len);
  scratch = reply = (brume_builder){0};
  put_u32(&reply, 0);
  return message;
}

EXPORT("brume_configure") const char *brume_configure(uint32_t len) {
  (void)len;
  setup.message = decode(at_offset(0));
  brume_setup();
  bool stateless = !setup.values.count && !setup.maps.count && !setup.event_timers && !brume_wake;
  brume_push(&reply, BRUME_OBJECT({"name", setup.name},
                                  {"summary", setup.summary},
                                  {"fields", brume_list(setup.fields.list)},
                                  {"values", brume_list(setup.values.list)},
                                  {"collections", brume_list(setup.maps.list)},
                                  {"ports", brume_list(setup.ports.list)},
                                  {"counters", brume_list(setup.counters.list)},
                                  {"losses", brume_list(setup.losses.list)},
                                  {"payload", brume_bool(setup.payload)},
                                  {"metadata", brume_bool(setup.metadata)},
                                  {"event_timers", brume_bool(setup.event_timers)},
                                  {"stateless", brume_bool(stateless)},
                                  {"merges", brume_bool(brume_merge != 0)},
                                  {"state_version", brume_int(setup.state_version)},
                                  {"upgrades_from", brume_list(setup.upgrades_from)},
                                  {"params", brume_list(setup.params)},
                                  {"problems", brume_list(setup.problems)}));
  setup.done = true;
  heap_floor = heap_top;
  return seal();
}

EXPORT("brume_process") const char *brume_process(uint32_t len) {
  (void)len;
  uint32_t keys = message->keys.len;
  call.keys = heap_alloc((uint64_t)keys * sizeof(key_state));
  call.counts = heap_zeroed(setup.counters.count * sizeof(int64_t));
  call.cause = CAUSE_NONE;
  call.watermark = BRUME_NO_TIME;

  for (uint32_t i = 0; i < keys; i++) load_key(i);
  if (brume_merge && message->flags & FLAG_MERGE) {
    merge(keys);
  } else {
    run(keys);
  }

  for (uint32_t i = 0; i < keys; i++) report_key(&call.keys[i], i);
  for (uint32_t i = 0; i < setup.counters.count; i++) {
    if (!call.counts[i]) continue;
    put_u8(&reply, EFFECT_COUNT);
    put_u32(&reply, i);
    put_i64(&reply, call.counts[i]);
  }
  return seal();
}
