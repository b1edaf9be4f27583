// Draws the live graph. Its elements last until the shape changes, so that focus stays where it is.
/** @import {Pipeline, PipelineNode} from "./types.js" */
/** @import {Edge} from "./nodes.js" */
/** @import {Point} from "./layout.js" */
import { byId, html, setText, svg } from "./dom.js";
import * as format from "./format.js";
import { layOut } from "./layout.js";
import { edgesOf, kindOf, linkOf } from "./nodes.js";
import { problemsAt, toneOf } from "./problems.js";

const graph = byId("graph");
const margin = 32;
const heightBesideName = 64;

let shape = "";
/** @type {HTMLElement[]} */
let boxes = [];
/** @type {{line: SVGElement, label: HTMLElement}[]} */
let wires = [];

/** @type {(pipeline: Pipeline, nodes: PipelineNode[], selected: string, select: (name: string) => void) => void} */
export function showGraph(pipeline, nodes, selected, select) {
  const { bottleneck } = pipeline;
  const edges = edgesOf(nodes);
  const names = nodes.map((node) => node.name);
  const room = byId("graph-frame").offsetWidth - margin;
  const next = JSON.stringify([room, names, edges.map((edge) => [edge.from, edge.port, edge.to])]);
  if (next !== shape) build(names, edges, room, select);
  shape = next;

  nodes.forEach((node, i) => {
    const { tone, remark, figure, share } = summarize(pipeline, node);
    const [, kind, line, meter, flag] = /** @type {HTMLCollectionOf<HTMLElement>} */ (boxes[i].children);
    boxes[i].className = `node ${node.role}${node.name === bottleneck ? " bottleneck" : ""}`;
    boxes[i].dataset.tone = tone;
    boxes[i].setAttribute("aria-pressed", String(node.name === selected));
    setText(kind, kindOf(node) + remark);
    setText(line, figure);
    setText(flag, node.name === bottleneck ? "bottleneck" : "");
    meter.style.setProperty("--share", String(Math.min(share, 1)));
  });
  edges.forEach(({ port, rate }, i) => {
    wires[i].line.classList.toggle("flowing", (rate ?? 0) > 0 && pipeline.state !== "stopped");
    setText(wires[i].label, [port, rate === undefined ? "" : format.rate(rate)].filter(Boolean).join("\n"));
  });
}

/**
 * What a node's box says: its worst problem, if it has any. Its meter shows an operator's load, or how full an outbox is.
 * @type {(pipeline: Pipeline, node: PipelineNode) => {tone: string, remark: string, figure: string, share: number}}
 */
function summarize(pipeline, node) {
  const problems = problemsAt(pipeline, node.name);
  const brief = problems[0]?.brief;
  const working = node.role === "operator" ? pipeline.state !== "stopped" : linkOf(pipeline, node) === "connected";
  const tone = brief || working ? toneOf(problems) : "idle";
  if (node.role === "operator") {
    const own = node.in.total ? `${format.duration(node.per_record_ns)} each` : "no records";
    const instances = node.parallelism > 1 ? ` × ${node.parallelism}` : "";
    // The bottleneck has its flag, and its own time says more.
    return { tone, remark: instances, figure: !brief || brief === "overloaded" ? own : brief, share: node.load };
  }
  if (node.role === "input") {
    return { tone, remark: "", figure: brief ?? (working && node.lag ? `${format.brief(node.lag)} behind` : linkOf(pipeline, node)), share: 0 };
  }
  // A healthy output always has a moment's records on their way.
  const waiting = node.backlog_records > (working ? node.out.rate : 0) ? `${format.brief(node.backlog_records)} waiting` : "";
  const latency = working && node.latency_ns.count ? `p99 ${format.duration(node.latency_ns.p99)}` : linkOf(pipeline, node);
  const share = node.max_backlog ? node.backlog_bytes / node.max_backlog : 0;
  return { tone, remark: brief && waiting ? `, ${waiting}` : "", figure: brief ?? (waiting || latency), share };
}

/** @type {(names: string[], edges: Edge[], room: number, select: (name: string) => void) => void} */
function build(names, edges, room, select) {
  boxes = names.map((name) => {
    // A long name is wrapped, after a separator where it can be, since names often differ only at their ends.
    const heading = html("strong", "", ...name.split(/(?<=[_-])/).flatMap((part) => [part, html("wbr")]));
    const box = html("button", "node", heading, ...["kind", "figure", "meter", "flag"].map((part) => html("span", part)));
    box.title = name;
    box.addEventListener("click", () => select(name));
    return box;
  });
  const { box } = layOut(names, edges, room, heightBesideName);
  for (const each of boxes) resize(each, box.x, box.y);
  graph.replaceChildren(...boxes);
  const layout = layOut(names, edges, room, heightBesideName + Math.max(...boxes.map((each) => each.children[0].scrollHeight)));
  boxes.forEach((each, i) => {
    move(each, /** @type {Point} */ (layout.corners.get(names[i])));
    resize(each, layout.box.x, layout.box.y);
  });
  wires = layout.routes.map(({ path, label: at }, i) => {
    const line = svg("g", { class: edges[i].port === "errors" ? "wire errors" : "wire" }, svg("path", { d: path }), svg("path", { d: path, class: "drops" }));
    const label = html("span", "rate");
    label.title = `From ${edges[i].from} to ${edges[i].to}`;
    move(label, at);
    return { line, label };
  });
  const lines = svg("svg", { width: layout.width, height: layout.height, "aria-hidden": "true" }, ...wires.map((wire) => wire.line));
  resize(graph, layout.width, layout.height);
  graph.replaceChildren(lines, ...boxes, ...wires.map((wire) => wire.label));
}

/** @type {(element: HTMLElement, to: Point) => void} */
function move(element, { x, y }) {
  Object.assign(element.style, { left: `${Math.round(x)}px`, top: `${Math.round(y)}px` });
}

/** @type {(element: HTMLElement, width: number, height: number) => void} */
function resize(element, width, height) {
  Object.assign(element.style, { width: `${Math.floor(width)}px`, height: `${Math.floor(height)}px` });
}
