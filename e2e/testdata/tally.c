// An actor whose every result depends on all the earlier records of its key. Macros make its variants.
#include "brume.h"

static brume_field n_field, __attribute__((unused)) note_field;
static brume_state count, chain;
static brume_map recent;

void brume_setup(void) {
#ifdef TWIN // It gives the same results, but has its fields and state in other places.
  brume_about("twin", "");
  note_field = brume_declare_field("note");
  chain = brume_declare_state("chain");
  count = brume_declare_state("count");
  n_field = brume_declare_field("n");
#else
  brume_about("tally", "");
  n_field = brume_declare_field("n");
  count = brume_declare_state("count");
  chain = brume_declare_state("chain");
#endif
  recent = brume_declare_map("recent");
#ifdef NOTE
  note_field = brume_declare_field("note");
#endif
#ifndef NO_PORT
  brume_declare_port("alarm");
#endif
#ifdef VERSION
  brume_state_version(VERSION);
#endif
#ifdef UPGRADES
  brume_upgrades_from(UPGRADES);
#endif
}

#ifdef UPGRADES
void brume_upgrade(uint32_t from) { brume_set(count, brume_int(brume_get(count).integer + 1000 * (from + 1))); }
#endif

void brume_receive(const brume_record *rec) {
  brume_value n;
  if (!brume_read(rec, n_field, BRUME_AS_INT, &n)) return;
  int64_t seen = brume_get(count).integer + 1, mixed = brume_get(chain).integer * 31 + n.integer;
  brume_map_put(recent, brume_int_key(seen), n);
  for (brume_walk old = brume_walk_before(recent, brume_int_key(seen - 2)); brume_step(&old);) {
    mixed += old.value.integer;
    brume_map_delete(recent, old.key);
  }
  brume_set(count, brume_int(seen));
  brume_set(chain, brume_int(mixed %= 1000003));
#ifdef TRAP
  brume_panic("broken on purpose");
#endif
#ifdef SLOW
  for (volatile int i = 0; i < 2000000; i++) {}
#endif
#ifdef NOTE
  brume_emit(BRUME_OBJECT({"n", n}, {"count", brume_int(seen)}, {"note", brume_value_of(rec, note_field)}));
#else
  brume_emit(BRUME_OBJECT({"n", n}, {"count", brume_int(seen)}, {"chain", brume_int(mixed)}));
#endif
}
