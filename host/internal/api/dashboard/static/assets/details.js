// Shows the selected node's figures.
/** @import {Flow, Latency, Pipeline, PipelineNode, Watermark} from "./types.js" */
import { byId, html, setRows, setText } from "./dom.js";
import * as format from "./format.js";
import { kindOf, linkOf } from "./nodes.js";
import { listProblems, problemsAt } from "./problems.js";

/** @type {(flow: Flow) => string} */
const flow = ({ rate, total }) => (total ? `${format.rate(rate)} · ${format.count(total)} in all` : "none");

/** @type {(mark: Watermark | undefined) => string} */
const watermark = (mark) => (mark ? `${format.duration(Math.abs(mark.lag_ns))} ${mark.lag_ns < 0 ? "ahead" : "behind"}` : "");

/** @type {(counters: Record<string, number> | undefined) => string[][]} */
const counts = (counters) => Object.entries(counters ?? {}).map(([name, n]) => [name, format.count(n)]);

/**
 * Pairs of a label and a value, which is empty where it does not apply.
 * @type {(pipeline: Pipeline, node: PipelineNode) => string[][]}
 */
function factsOf(pipeline, node) {
  switch (node.role) {
    case "input":
      return [
        ["Connection", linkOf(pipeline, node)],
        ["Read", flow(node.in)],
        ["No record for", node.idle_ns >= 5e9 && !node.finished ? format.uptime(node.idle_ns) : ""],
        ["Rejected", flow(node.errors)],
        ["Repeats dropped", format.count(node.repeats)],
        ["Waiting at the source", node.lag === undefined ? "" : format.count(node.lag)],
        ["Watermark", watermark(node.watermark)],
        ...counts(node.counters),
      ];
    case "output":
      return [
        ["Connection", linkOf(pipeline, node)],
        ["Delivered", flow(node.out)],
        ["Backlog", format.counted(node.backlog_records, "record")],
        ["Outbox", format.bytes(node.backlog_bytes) + (node.max_backlog ? ` of ${format.bytes(node.max_backlog)}` : "")],
        ["Rejected", flow(node.errors)],
        ["Dropped from the outbox", format.count(node.dropped)],
        ["Lost by the receiver", node.lost ? format.count(node.lost) : ""],
      ];
    case "operator":
      return [
        ["In", flow(node.in)],
        ["Out", flow(node.out)],
        ["Rejected", flow(node.errors)],
        ["Late", node.late.total ? flow(node.late) : ""],
        ["Own time", node.in.total ? `${format.duration(node.per_record_ns)} a record · ${format.percent(node.load)} of the time` : ""],
        ["Instances", `${node.parallelism}${node.auto ? ", automatic" : node.pinned ? ", pinned" : ""} · ${format.percent(node.busy)} busy`],
        ["State", `${format.counted(node.state_keys, "key")} · ${format.bytes(node.state_bytes)}`],
        ["Watermark", watermark(node.watermark)],
        [node.swapped ? "Module, swapped in" : "Module", node.sha256?.slice(0, 12) ?? ""],
        ["Next module", node.candidate?.slice(0, 12) ?? ""],
        ...counts(node.counters),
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

/** @type {(pipeline: Pipeline, node: PipelineNode) => void} */
export function showDetails(pipeline, node) {
  setText(byId("node-name"), node.name);
  setText(byId("node-kind"), `${kindOf(node)} ${node.role === "operator" ? "actor" : node.role}`);
  listProblems(byId("node-trouble"), problemsAt(pipeline, node.name), "");
  setRows(byId("facts"), factsOf(pipeline, node).filter(([, value]) => value), () => html("div", "", html("dt"), html("dd")));
  setRows(byId("stretches"), stretchesOf(node), () => html("tr", "", html("th"), ...Array.from({ length: 5 }, () => html("td"))));
  byId("latency").hidden = node.role === "input";
}
