// Writes quantities for reading at a glance.

const three = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @type {(n: number) => string} */
export const count = (n) => n.toLocaleString("en");

/** @type {(n: number, noun: string) => string} */
export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @type {(n: number) => string} */
export const brief = (n) => (n < 10_000 ? count(Math.round(n)) : compact.format(n).replace("K", "k"));

/** @type {(perSecond: number) => string} */
export function rate(perSecond) {
  if (perSecond > 0 && perSecond < 0.1) return "<0.1/s";
  return `${perSecond < 10 ? Number(perSecond.toFixed(1)) : brief(perSecond)}/s`;
}

/** @type {(share: number) => string} */
export const percent = (share) => `${Math.round(share * 100)}%`;

/**
 * @param {number} n
 * @param {string} unit
 * @param {[number, string][]} larger Each further unit, after how many of the last one make it.
 * @returns {string}
 */
function scaled(n, unit, larger) {
  for (const [factor, next] of larger) {
    if (Math.abs(Number(n.toPrecision(3))) < factor) break;
    [n, unit] = [n / factor, next];
  }
  return `${three.format(n)} ${unit}`;
}

/** @type {(ns: number) => string} */
export const duration = (ns) => scaled(ns, "ns", [[1000, "µs"], [1000, "ms"], [1000, "s"], [60, "min"], [60, "h"], [24, "d"]]);

/** @type {(n: number) => string} */
export const bytes = (n) => scaled(n, "B", [[1024, "KiB"], [1024, "MiB"], [1024, "GiB"], [1024, "TiB"]]);

/** @type {(ns: number) => string} */
export function uptime(ns) {
  const s = Math.floor(ns / 1e9);
  if (s < 60) return `${s} s`;
  if (s < 3600) return `${Math.floor(s / 60)} min`;
  if (s < 86400) return `${Math.floor(s / 3600)} h ${Math.floor(s / 60) % 60} min`;
  return `${Math.floor(s / 86400)} d ${Math.floor(s / 3600) % 24} h`;
}

/**
 * A time in the browser's zone, as 2024-05-01 08:00:02.250.
 * @type {(time: string | number) => string}
 */
export function moment(time) {
  const date = new Date(time);
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 23).replace("T", " ");
}

/**
 * A moment, without its date if that is today's.
 * @type {(time: string | number) => string}
 */
export const clock = (time) => moment(time).replace(moment(Date.now()).slice(0, 11), "");

/**
 * A clock, to the second.
 * @type {(time: string | number) => string}
 */
export const second = (time) => clock(time).slice(0, -4);

/** @type {(text: string) => string} */
export const digest = (text) => text.replace("sha256:", "").slice(0, 12);

/**
 * A value from a machine or an actor, with all of its digits.
 * @type {(value: unknown) => string}
 */
export const reading = (value) => (value === null || value === undefined ? "–" : typeof value === "string" ? value : JSON.stringify(value));

/** @type {(numbers: number[]) => number} */
export const total = (numbers) => numbers.reduce((a, b) => a + b, 0);
