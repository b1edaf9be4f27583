// Shows a pipeline's headline figures.
/** @import {Pipeline} from "./types.js" */
import { byId, html, setRows, svg } from "./dom.js";
import * as format from "./format.js";

const maxHistory = 60;

/** @type {Pipeline | undefined} */
let shown;
/** @type {number[][]} The figures of the latest polls. */
let history = [];

/** @type {<T>(items: T[], of: (item: T) => number) => number} */
const total = (items, of) => format.total(items.map(of));

/** @type {(p: Pipeline) => {label: string, value: number, text: string, note: string, tone?: string}[]} */
function figuresOf(p) {
  const read = total(p.inputs, (node) => node.in.rate);
  const delivered = total(p.outputs, (node) => node.out.rate);
  const backlog = total(p.outputs, (node) => node.backlog_records);
  const failing = [...p.inputs, ...p.operators, ...p.outputs];
  const [rejected, late] = [total(failing, (node) => node.errors.total), total(p.operators, (node) => node.late.total)];
  const failures = total(failing, (node) => node.errors.rate) + total(p.operators, (node) => node.late.rate);
  const stored = format.total(Object.values(p.dead_letters ?? {}));
  const fate = stored ? `${format.brief(stored)} stored` : p.set_aside ? `${format.brief(p.set_aside)} set aside` : "none set aside";
  const cut = total(p.operators, (node) => node.cut);
  const { count, p50, p99 } = p.latency_ns;
  return [
    { label: "Read", value: read, text: format.rate(read), note: `${format.brief(total(p.inputs, (node) => node.in.total))} in all` },
    { label: "Delivered", value: delivered, text: format.rate(delivered), note: `${format.brief(total(p.outputs, (node) => node.out.total))} in all` },
    { label: "Latency, p99", value: p99, text: count ? format.duration(p99) : "–", note: count ? `median ${format.duration(p50)}` : "no records" },
    { label: "Backlog", value: backlog, text: format.brief(backlog), note: backlog ? format.bytes(total(p.outputs, (node) => node.backlog_bytes)) : "all sent" },
    {
      label: "Rejected or late", value: failures, text: format.brief(rejected + late), tone: stored || p.set_aside ? "warn" : "",
      note: late ? `${format.brief(late)} late · ${fate}` : fate,
    },
    {
      label: "Lost", value: p.lost + cut, text: format.brief(p.lost + cut), tone: p.lost + cut ? "bad" : "",
      note: cut ? `${format.brief(cut)} cut short` : p.lost ? "gone for good" : "nothing",
    },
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
  if (pipeline.name !== shown?.name) history = [];
  shown = pipeline;

  const figures = figuresOf(pipeline);
  history = [...history.slice(1 - maxHistory), figures.map((figure) => figure.value)];
  setRows(byId("figures"), figures.map(({ label, text, note }) => [label, text, note]), newFigure);
  byId("figures").querySelectorAll("svg").forEach(({ children: [area, line] }, i) => {
    const values = history.map((poll) => poll[i]);
    if (values.length === 1) values.push(values[0]);
    const top = Math.max(...values) || 1;
    const path = `M${values.map((value, j) => `${(100 * j) / (values.length - 1)} ${23 - (21 * value) / top}`).join("L")}`;
    byId("figures").children[i].setAttribute("data-tone", figures[i].tone ?? "");
    line.setAttribute("d", path);
    area.setAttribute("d", `${path}V24H0z`);
  });
}
