// Shows the selected node's figures.
/** @import {Flow, Latency, PipelineNode, Watermark} from "./types.js" */
import { byId, html, setRows, setText } from "./dom.js";
import * as format from "./format.js";
import { kindOf } from "./nodes.js";

/** @type {(flow: Flow) => string} */
const flow = ({ rate, total }) => (total ? `${format.rate(rate)} · ${format.count(total)} in all` : "none");

/** @type {(mark: Watermark | undefined) => string} */
const watermark = (mark) => (mark ? `${format.duration(Math.abs(mark.lag_ns))} ${mark.lag_ns < 0 ? "ahead" : "behind"}` : "");

/**
 * Pairs of a label and a value, which is empty where it does not apply.
 * @type {(node: PipelineNode) => string[][]}
 */
function factsOf(node) {
  switch (node.role) {
    case "input":
      return [
        ["Connection", node.connected ? "connected" : "offline"],
        ["Read", flow(node.in)],
        ["Errors", flow(node.errors)],
        ["Repeats dropped", format.count(node.repeats)],
        ["Waiting at the source", node.lag === undefined ? "" : format.count(node.lag)],
        ["Watermark", watermark(node.watermark)],
      ];
    case "output":
      return [
        ["Connection", node.connected ? "connected" : "offline"],
        ["Delivered", flow(node.out)],
        ["Backlog", format.counted(node.backlog_records, "record")],
        ["Outbox", format.bytes(node.backlog_bytes) + (node.max_backlog ? ` of ${format.bytes(node.max_backlog)}` : "")],
        ["Dropped", format.count(node.dropped)],
      ];
    case "operator":
      return [
        ["In", flow(node.in)],
        ["Out", flow(node.out)],
        ["Errors", flow(node.errors)],
        ["Late", node.late.total ? flow(node.late) : ""],
        ["Instances", `${node.parallelism}${node.auto ? ", automatic" : ""} · ${format.percent(node.busy)} busy`],
        ["State", `${format.counted(node.state_keys, "key")} · ${format.bytes(node.state_bytes)}`],
        ["Watermark", watermark(node.watermark)],
        [node.swapped ? "Module, swapped in" : "Module", node.sha256?.slice(0, 12) ?? ""],
        ["Next module", node.candidate?.slice(0, 12) ?? ""],
        ...Object.entries(node.counters ?? {}).map(([name, n]) => [name, format.count(n)]),
      ];
  }
}

/** @type {(label: string, latency: Latency) => string[]} */
const stretch = (label, { count, min, avg, p50, p99, max }) => [label, ...[min, avg, p50, p99, max].map((ns) => (count ? format.duration(ns) : "–"))];

/** @type {(node: PipelineNode) => string[][]} */
function stretchesOf(node) {
  if (node.role === "input") return [];
  if (node.role === "output") return [stretch("Since read", node.latency_ns)];
  const { splitter, instance, merger } = node.stretches_ns;
  return [stretch("Splitter", splitter), stretch("Instance", instance), stretch("Merger", merger), stretch("Whole", node.latency_ns)];
}

/** @type {(node: PipelineNode) => void} */
export function showDetails(node) {
  setText(byId("node-name"), node.name);
  setText(byId("node-kind"), `${kindOf(node)} ${node.role === "operator" ? "actor" : node.role}`);
  setText(byId("node-trouble"), node.role === "operator" ? "" : (node.trouble ?? ""));
  setRows(byId("facts"), factsOf(node).filter(([, value]) => value), () => html("div", "", html("dt"), html("dd")));
  setRows(byId("stretches"), stretchesOf(node), () => html("tr", "", html("th"), ...Array.from({ length: 5 }, () => html("td"))));
  byId("latency").hidden = node.role === "input";
}
