#include "brume.h"

static brume_field temp_field;
static brume_state was_hot;
static double limit;

void brume_setup(void) {
  brume_about("overheat", "Reports each machine once, when it first passes the limit");
  limit = BRUME_PARAM("limit", BRUME_AS_FLOAT, "The highest normal temperature", .fallback = brume_float(80)).real;
  temp_field = brume_declare_field("temp");
  was_hot = brume_declare_state("hot");
}

void brume_receive(const brume_record *rec) {
  brume_value temp;
  if (!brume_read(rec, temp_field, BRUME_AS_FLOAT, &temp)) return;
  bool hot = temp.real > limit;
  if (hot && !brume_get(was_hot).integer) {
    brume_emit(BRUME_OBJECT({"machine", brume_text(rec->key)}, {"temp", temp}));
  }
  brume_set(was_hot, brume_bool(hot));
}
