// Shows a pipeline's name, state and headline figures, and pauses or resumes it.
/** @import {Pipeline} from "./types.js" */
import { call, explain } from "./api.js";
import { byId, html, setRows, setText, svg } from "./dom.js";
import * as format from "./format.js";

const maxHistory = 60;

/** @type {Pipeline | undefined} */
let shown;
/** @type {number[][]} The figures of the latest polls. */
let history = [];

/** @type {<T>(items: T[], of: (item: T) => number) => number} */
const total = (items, of) => items.reduce((sum, item) => sum + of(item), 0);

/** @type {(p: Pipeline) => {label: string, value: number, text: string, note: string}[]} */
function figuresOf(p) {
  const read = total(p.inputs, (node) => node.in.rate);
  const delivered = total(p.outputs, (node) => node.out.rate);
  const backlog = total(p.outputs, (node) => node.backlog_records);
  const failing = [...p.inputs, ...(p.operators ?? [])];
  const errors = total(failing, (node) => node.errors.total);
  const { count, p50, p99 } = p.latency_ns;
  return [
    { label: "Read", value: read, text: format.rate(read), note: `${format.brief(total(p.inputs, (node) => node.in.total))} in all` },
    { label: "Delivered", value: delivered, text: format.rate(delivered), note: `${format.brief(total(p.outputs, (node) => node.out.total))} in all` },
    { label: "Latency, p99", value: p99, text: count ? format.duration(p99) : "–", note: count ? `median ${format.duration(p50)}` : "no records" },
    { label: "Backlog", value: backlog, text: format.brief(backlog), note: backlog ? format.bytes(total(p.outputs, (node) => node.backlog_bytes)) : "all sent" },
    { label: "Errors", value: total(failing, (node) => node.errors.rate), text: format.brief(errors), note: `${format.brief(p.set_aside)} set aside` },
  ];
}

/** @type {() => Element} */
function newFigure() {
  const spark = svg("svg", { viewBox: "0 0 100 24", preserveAspectRatio: "none", "aria-hidden": "true" }, svg("path", { class: "area" }), svg("path", {}));
  return html("div", "", html("dt"), html("dd", "value"), html("dd", "note"), html("dd", "spark", spark));
}

/** @type {(pipeline: Pipeline) => void} */
export function showOverview(pipeline) {
  if (pipeline === shown) return;
  if (pipeline.name !== shown?.name) {
    history = [];
    setText(byId("pause-problem"), "");
  }
  shown = pipeline;
  showState(pipeline);

  const figures = figuresOf(pipeline);
  history = [...history.slice(1 - maxHistory), figures.map((figure) => figure.value)];
  setRows(byId("figures"), figures.map(({ label, text, note }) => [label, text, note]), newFigure);
  byId("figures").querySelectorAll("svg").forEach(({ children: [area, line] }, i) => {
    const values = history.map((poll) => poll[i]);
    if (values.length === 1) values.push(values[0]);
    const top = Math.max(...values) || 1;
    const path = `M${values.map((value, j) => `${(100 * j) / (values.length - 1)} ${23 - (21 * value) / top}`).join("L")}`;
    line.setAttribute("d", path);
    area.setAttribute("d", `${path}V24H0z`);
  });
}

/** @type {(pipeline: Pipeline) => void} */
function showState({ name, state, uptime_ns }) {
  document.title = `${name} · Brume`;
  setText(byId("name"), name);
  setText(byId("state"), state);
  setText(byId("uptime"), state === "stopped" ? "" : `up ${format.uptime(uptime_ns)}`);
  setText(byId("pause"), state === "paused" ? "Resume" : "Pause");
  byId("pause").hidden = state === "stopped";
  byId("pipeline").dataset.state = state;
}

byId("pause").addEventListener("click", async () => {
  if (!shown) return;
  const { name, state } = shown;
  try {
    const changed = await (await call("POST", [name, state === "paused" ? "resume" : "pause"])).json();
    setText(byId("pause-problem"), "");
    if (shown.name === name) showOverview(changed);
  } catch (error) {
    setText(byId("pause-problem"), explain(error));
  }
});
