// Reports each machine once, when it first passes the limit.

export const params = { limit: 80 };

/** @type {import("../brume").Receive} */
export function receive(record, ctx) {
  if (typeof record.temp !== "number") throw new Error("temp is not a number");
  const hot = record.temp > ctx.params.limit;
  if (hot && !ctx.state.hot) ctx.emit({ machine: ctx.key, temp: record.temp });
  ctx.state.hot = hot;
}
