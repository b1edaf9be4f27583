// The conformance actor in JavaScript. It has the ops for all that a script can do.

/** @typedef {import("../../js/brume").Context} Context */

/** The suite counts in nanoseconds. @param {number | undefined} millis */
const nanos = (millis) => (millis === undefined ? undefined : Math.round(millis * 1e6));

/** The suite knows a timer by these three. @type {(clock: string, at: number, id: number) => string} */
const nameOf = (clock, at, id) => `${clock} ${at} ${id}`;

/** @type {(ctx: Context, clock: "event" | "wall", at: number, id: number) => void} */
const setTimer = (ctx, clock, at, id) => ctx.setTimer(nameOf(clock, at, id), at / 1e6, clock);

/** @type {(ctx: Context, cell: unknown) => void} */
function set(ctx, cell) {
  ctx.state = cell === undefined ? {} : { cell };
}

/** @type {import("../../js/brume").Receive} */
export function receive(record, ctx) {
  const { op, name, arg, at = 0, id = 0 } = record;
  const clock = name === "wall" ? "wall" : "event";
  const cell = ctx.state.cell;
  const numeric = (/** @type {unknown} */ value) => typeof value === "number" || typeof value === "bigint";
  switch (op) {
    case "about":
      return ctx.emit({
        key: ctx.key,
        source: ctx.source,
        time: nanos(ctx.time),
        arrival: nanos(ctx.arrival),
        now: nanos(ctx.now),
        watermark: nanos(ctx.watermark),
      });
    case "echo":
      return ctx.emit({ arg });
    case "value":
      return ctx.emit(arg ?? null);
    case "equal":
      return ctx.emit(numeric(arg) && numeric(cell) ? arg == cell : arg === cell);
    case "member":
      return ctx.emit(arg[name] ?? null);
    case "route":
      return ctx.emit(record, "alarm", { key: name, time: at / 1e6, meta: { h: "v" } });
    case "set":
      return set(ctx, arg);
    case "get":
      return ctx.emit({ cell });
    case "swap":
      set(ctx, name);
      set(ctx, arg);
      return ctx.emit({ cell });
    case "timer":
      return setTimer(ctx, clock, at, id);
    case "cancel":
      return ctx.clearTimer(nameOf(clock, at, id));
    case "fail":
      set(ctx, arg);
      ctx.emit(arg);
      throw new Error(name);
  }
}

/** Reports the timer, and then does what its id says. @type {import("../../js/brume").Timer} */
export function timer(name, ctx) {
  const clock = name.startsWith("wall") ? "wall" : "event";
  const [at, id] = [Number(nanos(ctx.time)), Number(name.split(" ")[2])];
  ctx.emit({ id, at, watermark: nanos(ctx.watermark), cell: ctx.state.cell, ending: ctx.ending ? ctx.key : undefined });
  if (id === 1) setTimer(ctx, clock, at + 10, 1);
  if (id === 2) setTimer(ctx, "event", at - 5, 0);
  if (id === 3 || id === 4) ctx.clearTimer(nameOf(clock, at, 9));
  if (id === 4) setTimer(ctx, clock, at, 9);
  if (id === 5) throw new Error("the timer failed");
}
