// Draws the live graph. Its elements last until the shape changes, so that focus stays where it is.
/** @import {PipelineNode} from "./types.js" */
/** @import {Edge} from "./nodes.js" */
/** @import {Point} from "./layout.js" */
import { byId, html, setText, svg } from "./dom.js";
import * as format from "./format.js";
import { layOut } from "./layout.js";
import { edgesOf, kindOf } from "./nodes.js";

const graph = byId("graph");
const margin = 32;

let shape = "";
/** @type {HTMLElement[]} */
let boxes = [];
/** @type {{line: SVGElement, label: HTMLElement}[]} */
let wires = [];

/** @type {(nodes: PipelineNode[], bottleneck: string | undefined, selected: string, select: (name: string) => void) => void} */
export function showGraph(nodes, bottleneck, selected, select) {
  const edges = edgesOf(nodes);
  const names = nodes.map((node) => node.name);
  const room = byId("graph-frame").offsetWidth - margin;
  const next = JSON.stringify([room, names, edges.map((edge) => [edge.from, edge.port, edge.to])]);
  if (next !== shape) build(names, edges, room, select);
  shape = next;

  nodes.forEach((node, i) => {
    const { tone, figure, share } = summarize(node);
    const [, kind, line, meter, flag] = /** @type {HTMLCollectionOf<HTMLElement>} */ (boxes[i].children);
    boxes[i].className = `node ${node.role} ${tone}${node.name === bottleneck ? " bottleneck" : ""}`;
    boxes[i].setAttribute("aria-pressed", String(node.name === selected));
    setText(kind, kindOf(node) + remark(node));
    setText(line, figure);
    setText(flag, node.name === bottleneck ? "bottleneck" : "");
    meter.style.setProperty("--share", String(Math.min(share, 1)));
  });
  edges.forEach(({ port, rate }, i) => {
    wires[i].line.classList.toggle("flowing", (rate ?? 0) > 0);
    setText(wires[i].label, [port, rate === undefined ? "" : format.rate(rate)].filter(Boolean).join("\n"));
  });
}

/** @type {(node: PipelineNode) => string} */
function remark(node) {
  if (node.role === "operator") return node.parallelism > 1 ? ` × ${node.parallelism}` : "";
  return node.role === "output" && !node.connected && node.backlog_records ? ", offline" : "";
}

/**
 * What a node's box says. Its meter shows how busy an operator is, or how full an outbox.
 * @type {(node: PipelineNode) => {tone: string, figure: string, share: number}}
 */
function summarize(node) {
  if (node.role === "operator") {
    const figure = node.latency_ns.count ? `p99 ${format.duration(node.latency_ns.p99)}` : "no records";
    return { tone: node.errors.rate > 0 ? "warn" : "", figure, share: node.busy };
  }
  const tone = !node.connected ? "bad" : node.trouble ? "warn" : "good";
  const state = node.connected ? "connected" : "offline";
  if (node.role === "input") return { tone, figure: node.lag && node.connected ? `${format.brief(node.lag)} behind` : state, share: 0 };
  const share = node.max_backlog ? node.backlog_bytes / node.max_backlog : 0;
  // A healthy output always has a moment's records on their way.
  if (node.backlog_records > (node.connected ? node.out.rate : 0)) {
    return { tone, figure: `${format.brief(node.backlog_records)} waiting`, share };
  }
  return { tone, figure: node.connected && node.latency_ns.count ? `p99 ${format.duration(node.latency_ns.p99)}` : state, share };
}

/** @type {(names: string[], edges: Edge[], room: number, select: (name: string) => void) => void} */
function build(names, edges, room, select) {
  const layout = layOut(names, edges, room);
  boxes = names.map((name) => {
    const box = html("button", "", html("strong", "", name), ...["kind", "figure", "meter", "flag"].map((part) => html("span", part)));
    box.title = name;
    box.addEventListener("click", () => select(name));
    move(box, /** @type {Point} */ (layout.corners.get(name)));
    resize(box, layout.box.x, layout.box.y);
    return box;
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
