// Chooses an axis's range, ticks and labels.
import { moment } from "./format.js";

/** @typedef {{low: number, high: number, ticks: {at: number, label: string}[]}} Axis */

const [second, minute, hour, day] = [1000, 60_000, 3_600_000, 86_400_000];
const timeSteps = [
  ...[1, 2, 5, 10, 15, 30].map((n) => n * second),
  ...[1, 2, 5, 10, 15, 30].map((n) => n * minute),
  ...[1, 2, 3, 6, 12].map((n) => n * hour),
];

/**
 * Whether numbers read as epoch milliseconds, from 1973 to 2286.
 * @type {(low: number, high: number) => boolean}
 */
export const areTimes = (low, high) => low >= 1e11 && high < 1e13;

/**
 * The first of 1, 2, 5, 10, 20 and so on that is large enough.
 * @type {(least: number) => number}
 */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((n) => n * power >= least) ?? 10);
}

/** @type {(low: number, high: number, step: number, offset: number) => number[]} */
function multiples(low, high, step, offset) {
  const first = Math.ceil((low - offset) / step - 1e-9);
  const length = Math.floor((high - offset) / step + 1e-9) - first + 1;
  return Array.from({ length }, (_, i) => (first + i) * step + offset);
}

/**
 * An axis that ends on round numbers, with about n steps.
 * @type {(low: number, high: number, n: number) => Axis}
 */
export function numberAxis(low, high, n) {
  const size = Math.max(Math.abs(low), Math.abs(high));
  if (high - low <= size * 1e-12 + 1e-100) {
    const pad = Math.max(size / 100, 1);
    [low, high] = [low - pad, high + pad];
  }
  const step = roundStep((high - low) / n);
  [low, high] = [Math.floor(low / step) * step, Math.ceil(high / step) * step];
  const digits = Math.floor(Math.log10(Math.max(-low, high))) - Math.floor(Math.log10(step)) + 1;
  const notation = size >= 1e15 || step < 1e-6 ? "scientific" : step >= 1e4 ? "compact" : "standard";
  const { format } = new Intl.NumberFormat("en", { notation, maximumSignificantDigits: Math.max(digits, 1) });
  return { low, high, ticks: multiples(low, high, step, 0).map((at) => ({ at, label: format(at) })) };
}

/**
 * An axis of epoch milliseconds, with up to n ticks on round times in the browser's zone.
 * @type {(low: number, high: number, n: number) => Axis}
 */
export function timeAxis(low, high, n) {
  low = Math.min(low, high - 10);
  const least = (high - low) / n;
  const step = least <= 500 ? roundStep(least) : (timeSteps.find((s) => s >= least) ?? day * roundStep(Math.max(least / day, 1)));
  const [from, to] = step < second ? [14, 23] : step < minute ? [11, 19] : step < 6 * hour ? [11, 16] : step < day ? [5, 16] : [0, 10];
  const ticks = multiples(low, high, step, new Date(high).getTimezoneOffset() * minute);
  return { low, high, ticks: ticks.map((at) => ({ at, label: moment(at).slice(from, to) })) };
}
