#include "brume.h"

static struct watched {
  const char *name;
  brume_field field;
  brume_state last;
} *watched;
static size_t count;

void brume_setup(void) {
  brume_about("changes", "Reports the fields that changed since the key's last record");
  brume_value names = BRUME_PARAM("fields", BRUME_AS_LIST, "The fields to watch", .required = true), name;
  for (brume_value rest = names; brume_next(&rest, &name);) count++;
  watched = brume_alloc(count * sizeof *watched);
  for (struct watched *w = watched; brume_next(&names, &name); w++) {
    if (name.kind != BRUME_TEXT) {
      brume_problem("fields", "must be a list of text");
      return;
    }
    w->name = brume_c_string(name.text);
    w->field = brume_declare_field(w->name);
    w->last = brume_declare_state(w->name);
  }
}

// Some devices send a number as text, and that alone is no change.
static bool same(brume_value a, brume_value b) {
  if (brume_equal(a, b)) return true;
  return (a.kind == BRUME_TEXT) != (b.kind == BRUME_TEXT) && a.kind != BRUME_JSON && b.kind != BRUME_JSON &&
         brume_present(a = brume_as(a, BRUME_AS_FLOAT)) && brume_equal(a, brume_as(b, BRUME_AS_FLOAT));
}

void brume_receive(const brume_record *rec) {
  brume_builder changes = {0};
  for (const struct watched *w = watched; w < watched + count; w++) {
    brume_value value = brume_value_of(rec, w->field), last = brume_get(w->last);
    if (!brume_present(value) || same(value, last)) continue;
    // The first value is only a baseline.
    if (brume_present(last)) brume_add(&changes, w->name, value);
    brume_set(w->last, value);
  }
  if (changes.len) {
    brume_emit(BRUME_OBJECT({"key", brume_text(rec->key)}, {"time", brume_time(rec->time)},
                            {"changes", brume_table(changes)}));
  }
}
