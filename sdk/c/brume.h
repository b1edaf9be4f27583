// The C SDK for Brume's actors. It is freestanding: there is no libc.
//
// An actor defines brume_setup and brume_receive, for one record of one key.
// Brume keeps the state. It may replace an instance between any two calls, so
// globals are for what the set-up found, and everything else goes into a
// brume_state or a brume_map.
//
// Nothing is ever freed by hand. Whatever the SDK returns during the set-up is
// valid for good, and whatever it returns in a handler until the handler returns.
#ifndef BRUME_H
#define BRUME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define BRUME_CHECKED __attribute__((warn_unused_result))

// Values

// Bytes with a length. They do not end in a zero.
typedef struct {
  const char *ptr;
  uint32_t len;
} brume_str;

// Nanoseconds since the Unix epoch.
typedef int64_t brume_instant;
#define BRUME_NO_TIME INT64_MIN
#define BRUME_SECOND INT64_C(1000000000)

typedef enum {
  BRUME_MISSING, // left out of an object, and null elsewhere
  BRUME_NULL,
  BRUME_BOOL,
  BRUME_INT,
  BRUME_FLOAT, // NaN and infinity are emitted as null
  BRUME_TEXT,
  BRUME_JSON, // how a field that holds an object, an array or a huge number arrives
  BRUME_TIME,
  BRUME_BYTES, // Base64, unless it is the whole payload
  BRUME_LIST,
  BRUME_TABLE,
} brume_kind;

// A field, a param or stored state. The zero value is missing.
typedef struct {
  brume_kind kind;
  union {
    int64_t integer; // also a bool, as 0 or 1
    double real;
    brume_instant time;
    brume_str text; // also JSON and bytes
  };
} brume_value;

static inline brume_str brume_string(const char *s) { return (brume_str){s, __builtin_strlen(s)}; }
bool brume_is(brume_str s, const char *other);
const char *brume_c_string(brume_str s);

static inline brume_value brume_missing(void) { return (brume_value){.kind = BRUME_MISSING}; }
static inline brume_value brume_null(void) { return (brume_value){.kind = BRUME_NULL}; }
static inline brume_value brume_bool(bool b) { return (brume_value){BRUME_BOOL, .integer = b}; }
static inline brume_value brume_int(int64_t n) { return (brume_value){BRUME_INT, .integer = n}; }
static inline brume_value brume_float(double f) { return (brume_value){BRUME_FLOAT, .real = f}; }
static inline brume_value brume_time(brume_instant t) { return (brume_value){BRUME_TIME, .time = t}; }
static inline brume_value brume_text(brume_str s) { return (brume_value){BRUME_TEXT, .text = s}; }
static inline brume_value brume_c_text(const char *s) { return brume_text(brume_string(s)); }
static inline brume_value brume_json(brume_str s) { return (brume_value){BRUME_JSON, .text = s}; }
static inline brume_value brume_bytes(brume_str s) { return (brume_value){BRUME_BYTES, .text = s}; }

// Whether a value is neither missing nor null.
static inline bool brume_present(brume_value v) { return v.kind > BRUME_NULL; }

// Numbers compare by value, so 1 equals 1.0. The rest compare by kind and bytes.
bool brume_equal_slow(const brume_value *a, const brume_value *b);
static inline bool brume_equal(brume_value a, brume_value b) {
  if (a.kind == b.kind && (a.kind == BRUME_BOOL || a.kind == BRUME_INT)) return a.integer == b.integer;
  if (a.kind == b.kind && a.kind == BRUME_FLOAT) return a.real == b.real;
  return brume_equal_slow(&a, &b);
}

typedef enum {
  BRUME_AS_TEXT,
  BRUME_AS_INT,
  BRUME_AS_FLOAT,
  BRUME_AS_BOOL,
  BRUME_AS_DURATION, // text such as "1h30m", which becomes int nanoseconds
  BRUME_AS_LIST,
  BRUME_AS_TABLE,
  BRUME_AS_TIME,
} brume_type;

// Converts a value, or gives a missing one. It reads text as a number, bool, duration
// or time, and unfolds JSON to a list or table.
brume_value brume_as(brume_value v, brume_type type);

// Takes the first element off a list, and returns false if there is none.
bool brume_next(brume_value *list, brume_value *element);
// Takes the first member off a table, and returns false if there is none.
bool brume_next_member(brume_value *table, brume_str *name, brume_value *value);
// The last member of a table with this name, or a missing value.
brume_value brume_lookup(brume_value table, const char *name);

// A list or table being built. Start with {0}.
typedef struct {
  char *ptr;
  uint32_t len, cap;
} brume_builder;

void brume_push(brume_builder *list, brume_value element);
void brume_add(brume_builder *table, const char *name, brume_value value);
static inline brume_value brume_list(brume_builder b) { return (brume_value){BRUME_LIST, .text = {b.ptr, b.len}}; }
static inline brume_value brume_table(brume_builder b) { return (brume_value){BRUME_TABLE, .text = {b.ptr, b.len}}; }

typedef struct {
  const char *name;
  brume_value value;
} brume_member;

// Builds a table in one step: BRUME_OBJECT({"temp", brume_float(t)}, {"hot", brume_bool(true)}).
#define BRUME_OBJECT(...) \
  brume_table_of((brume_member[]){__VA_ARGS__}, sizeof((brume_member[]){__VA_ARGS__}) / sizeof(brume_member))
brume_value brume_table_of(const brume_member *members, size_t count);

// The set-up

typedef struct { uint32_t index; } brume_field;
typedef struct { uint32_t index; } brume_state;
typedef struct { uint32_t index; } brume_map;
typedef struct { uint32_t index; } brume_port; // the zero value is the main port
typedef struct { uint32_t index; } brume_counter;

// Names the actor and says in a line what it does.
void brume_about(const char *name, const char *summary);

typedef struct {
  const char *name;
  brume_type type;
  const char *help;
  bool required;
  brume_value fallback;
  bool shapes_state; // stored state is wrong once the param changes
} brume_param_spec;

// Declares a param, and returns it as its type. If it is absent or wrong, the result is the
// fallback, or missing. Brume refuses any param that is given but not declared.
// BRUME_PARAM("limit", BRUME_AS_FLOAT, "The highest normal temperature", .fallback = brume_float(80))
#define BRUME_PARAM(name_, type_, ...) brume_param((brume_param_spec){.name = name_, .type = type_, .help = __VA_ARGS__})
brume_value brume_param(brume_param_spec spec);

// Objects to a param, named by a path such as "pairs.0.x". The pipeline then doesn't start.
void brume_problem(const char *param, const char *message);
// The node's from, as a list of text.
brume_value brume_sources(void);

// A field for Brume to extract. "@name" reads metadata.
brume_field brume_declare_field(const char *name);
// A value that each key has, stored under this name.
brume_state brume_declare_state(const char *name);
// An ordered map that each key has, for state too large to load with each batch.
brume_map brume_declare_map(const char *name);
// A port besides the main one and errors.
brume_port brume_declare_port(const char *name);
brume_counter brume_declare_counter(const char *name);
// A counter of results that are cut short or missed. When it goes up, Brume warns and the run exits with 3.
brume_counter brume_declare_loss_counter(const char *name);

void brume_need_payload(void);
void brume_need_metadata(void);
// Says that the actor sets event-time timers, so that merged inputs keep pace with each other.
void brume_need_event_timers(void);
// States the version of the state, and each older one that brume_upgrade converts.
void brume_state_version(uint32_t version);
void brume_upgrades_from(uint32_t version);

// Records

// A field as it lies in the batch. It is here only so that reading one takes no call.
typedef struct {
  uint32_t kind, len;
  int64_t bits;
} brume_wire_field;

typedef struct {
  brume_str key;
  brume_instant time;
  brume_instant arrival; // the wall clock when the input read it
  uint32_t source;       // a place in brume_sources()
  // The rest is private.
  const char *batch;
  const brume_wire_field *fields;
} brume_record;

// A field as it is.
static inline brume_value brume_value_of(const brume_record *rec, brume_field field) {
  brume_wire_field wire = rec->fields[field.index];
  if (wire.kind < BRUME_TEXT) return (brume_value){(brume_kind)wire.kind, .integer = wire.bits};
  return (brume_value){(brume_kind)wire.kind, .text = {rec->batch + wire.bits, wire.len}};
}

// Reads a field as a type. If it isn't one, this rejects the record with the reason and returns false.
BRUME_CHECKED bool brume_read(const brume_record *rec, brume_field field, brume_type type, brume_value *out);

// The whole record: JSON, unless the format is raw. Its ptr is NULL for a tombstone.
brume_str brume_payload(const brume_record *rec);

typedef struct {
  brume_str name;
  brume_str value; // its ptr is NULL if it is null
  bool local;      // outputs keep it to themselves, as they do mqtt_topic
} brume_header;

typedef struct {
  const brume_header *items;
  uint32_t count;
} brume_headers;

brume_headers brume_metadata(const brume_record *rec);

// The current key

brume_str brume_key(void);
// The wall clock at the start of the batch.
brume_instant brume_now(void);
// The event time up to which the input is taken to be complete. It is BRUME_NO_TIME
// before the first time, and under a wall-clock timer.
brume_instant brume_watermark(void);
// Whether the input has ended for good. Timers set now never fire, so emit all that is held.
bool brume_ending(void);

// The key's value, which is missing if unset.
brume_value brume_get(brume_state state);
// Stores a copy. A missing value clears it, and an equal one costs no write.
void brume_set(brume_state state, brume_value value);

// The state that a run of the key's records has made, starting from none. See brume_merge.
typedef struct {
  uint32_t index;
} brume_part;
brume_value brume_part_get(brume_part part, brume_state state);

// A map's entries are ordered by the bytes of their keys, of which there are at most 1,024.
brume_value brume_map_get(brume_map map, brume_str key);
void brume_map_put(brume_map map, brume_str key, brume_value value);
void brume_map_delete(brume_map map, brume_str key);

// Turns a number or time into a key that sorts as it does, and back.
brume_str brume_int_key(int64_t n);
int64_t brume_key_int(brume_str key);

// A walk over a map, which may be changed on the way. Its key and value are valid until the next step.
typedef struct {
  brume_str key;
  brume_value value;
  // The rest is private.
  brume_map map;
  bool reverse, started, done;
  brume_builder found;
} brume_walk;

// Walks forwards over the entries at or after a key, or backwards over those before it.
brume_walk brume_walk_from(brume_map map, brume_str start);
brume_walk brume_walk_before(brume_map map, brume_str end);
// Walks over every entry.
brume_walk brume_walk_all(brume_map map);
brume_walk brume_walk_back(brume_map map);
// Moves to the next entry, and returns false if there is none.
bool brume_step(brume_walk *walk);

typedef enum { BRUME_EVENT_CLOCK, BRUME_WALL_CLOCK } brume_clock;

// Timers that are equal in all three parts are one timer. A key has at most 1,024.
typedef struct {
  brume_instant time;
  uint32_t id;
  brume_clock clock;
} brume_timer;

// An event timer at or before the watermark fires as soon as the handler returns.
void brume_set_timer(brume_timer timer);
void brume_cancel_timer(brume_timer timer);
// Reads one of the key's timers, which are in the order of clock, time and id.
bool brume_timer_at(uint32_t place, brume_timer *timer);

// Effects

// Emits a value: bytes as they are, and anything else as JSON.
void brume_emit(brume_value value);

// A record takes from its cause whatever is left zero here.
typedef struct {
  brume_port port;
  brume_value key;        // text
  brume_value time;       // a time
  brume_headers metadata; // added in place of items with the same names
  bool forward;           // the payload is that of the record being handled; a timer has none
  bool tombstone;         // there is no payload
  brume_value value;
} brume_output;

#define BRUME_SEND(...) brume_send((brume_output){__VA_ARGS__})
void brume_send(brume_output output);

// Sends the record or timer to the errors port. What the handler has done stays done.
void brume_reject(const char *reason);
// Sends it there too, but undoes everything, and costs a new instance.
_Noreturn void brume_panic(const char *reason);

void brume_count(brume_counter counter, int64_t n);

typedef enum { BRUME_DEBUG, BRUME_INFO, BRUME_WARNING, BRUME_ERROR } brume_level;
void brume_log(brume_level level, const char *text);

// Finds an IANA zone's seconds east of UTC at a time, and returns false if the zone is unknown.
BRUME_CHECKED bool brume_zone_offset(brume_str zone, brume_instant at, int32_t *seconds);

// Returns zeroed memory, aligned to 8. Like all else, it lasts for good or until the handler returns.
void *brume_alloc(size_t size);

// What the actor defines

// Reads the params and declares what the actor uses. It runs once for each instance.
void brume_setup(void);
// Handles one record.
void brume_receive(const brume_record *rec);
// Handles a timer that is due. It is needed only to set timers.
void brume_wake(brume_timer timer);
// Optional. Converts a key's state from an older version, before anything else uses it. It cannot emit.
void brume_upgrade(uint32_t from);
// Optional. Lets Brume spread one busy key over instances, each of which receives a run of records as if the key were
// new. It must leave the key as if it had received the part's records itself, so what brume_receive emits must not
// depend on state. The part's timers have been set, and the watermark is that of its first record. It cannot emit.
void brume_merge(brume_part part);

#endif
