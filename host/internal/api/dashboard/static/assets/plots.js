// Taps a pipeline's xy actors, and keeps a chart for each of their series.
/** @import {Pipeline, Sample} from "./types.js" */
import { tap } from "./api.js";
import { Chart } from "./chart.js";
import { byId, setText } from "./dom.js";

// A browser opens six connections to a host, and the polls and the record tap need the others.
const maxActors = 3;
const maxCharts = 8;
const rate = 200;
const drawEveryMS = 250;
// Beyond this, the arithmetic of an axis would overflow.
const maxMagnitude = 1e150;

let source = "";
/** @type {(() => void)[]} */
let taps = [];
/** @type {Map<string, Chart>} */
const charts = new Map();
/** @type {Set<string>} What the plots leave out. */
const limits = new Set();
let trouble = "";
let drawing = false;

/** @type {(pipeline: Pipeline) => void} */
export function showPlots(pipeline) {
  const names = pipeline.operators.filter((operator) => operator.actor === "xy").map((operator) => operator.name);
  const next = JSON.stringify([pipeline.name, names]);
  if (next !== source) {
    source = next;
    suspendPlots();
    charts.clear();
    limits.clear();
    byId("charts").replaceChildren();
  }
  if (names.length > maxActors) limits.add(`the first ${maxActors} actors`);
  if (pipeline.state === "stopped") suspendPlots();
  else if (!taps.length) {
    taps = names.slice(0, maxActors).map((name) => tap(pipeline.name, name, rate, (sample) => add(name, sample), (text) => (trouble = text)));
  }
  byId("plots").hidden = !names.length;
  setText(byId("plots-note"), pipeline.state !== "running" ? pipeline.state : trouble || (charts.size ? ["live", ...limits].join(" · ") : "Waiting for the first point."));
  drawSoon();
}

/**
 * Closes the taps until the next showPlots.
 * @type {() => void}
 */
export function suspendPlots() {
  for (const close of taps) close();
  [taps, trouble] = [[], ""];
  setText(byId("plots-note"), "not updating");
  for (const chart of charts.values()) chart.interrupt();
}

/** @type {(n: unknown) => n is number} */
const plottable = (n) => typeof n === "number" && Math.abs(n) < maxMagnitude;

/** @type {(node: string, sample: Sample) => void} */
function add(node, { record, port, dropped }) {
  if (dropped) limits.add("a sample of the points");
  const { key, series, x, y } = /** @type {Record<string, unknown>} */ (record ?? {});
  if (port || typeof series !== "string" || !plottable(x) || !plottable(y)) return;
  const id = `${node}.${series}`;
  let chart = charts.get(id);
  if (!chart) {
    if (charts.size === maxCharts) return void limits.add(`the first ${maxCharts} series`);
    charts.set(id, (chart = new Chart(series, node)));
    byId("charts").replaceChildren(...[...charts].sort(([a], [b]) => a.localeCompare(b)).map(([, { element }]) => element));
  }
  chart.add(String(key ?? ""), { x, y });
  drawSoon();
}

/** @type {() => void} */
function drawSoon() {
  if (drawing) return;
  drawing = true;
  setTimeout(() => {
    drawing = false;
    for (const chart of charts.values()) chart.draw();
  }, drawEveryMS);
}
