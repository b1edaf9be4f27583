// Reports the fields that differ from their last values, as the standard actor detect does.

/** @type {import("../brume").Receive} */
export function receive(record, ctx) {
  const last = ctx.state;
  /** @type {import("../brume").Fields | undefined} */
  let changes;
  for (const name of ctx.params.fields) {
    const value = record[name];
    if (value === last[name] || value === undefined || value === null) continue;
    if (name in last) (changes ??= {})[name] = value;
    last[name] = value;
  }
  if (changes) ctx.emit({ key: ctx.key, time: new Date(ctx.time), changes });
}
