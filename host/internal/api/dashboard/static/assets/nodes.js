// Reads a pipeline as nodes and edges.
/** @import {Pipeline, PipelineNode} from "./types.js" */

/** @typedef {{from: string, port: string, to: string, rate: number | undefined}} Edge */

/** @type {(pipeline: Pipeline) => PipelineNode[]} */
export const nodesOf = (pipeline) => [
  ...pipeline.inputs.map((node) => ({ ...node, role: /** @type {const} */ ("input") })),
  ...pipeline.operators.map((node) => ({ ...node, role: /** @type {const} */ ("operator") })),
  ...pipeline.outputs.map((node) => ({ ...node, role: /** @type {const} */ ("output") })),
];

/** @type {(node: PipelineNode) => string} */
export const kindOf = (node) => (node.role === "operator" ? node.actor || node.kind : node.component);

/**
 * An input's or output's link, in a word. A pipeline that has stopped has none to speak of.
 * @type {(pipeline: Pipeline, node: PipelineNode & {role: "input" | "output"}) => string}
 */
export function linkOf({ state, outcome }, node) {
  if (outcome === "finished" || (node.role === "input" && node.finished)) return "finished";
  return state === "stopped" ? "stopped" : node.connected ? "connected" : "not connected";
}

/** @type {(nodes: PipelineNode[]) => Edge[]} */
export function edgesOf(nodes) {
  return nodes.flatMap((to) => (to.role === "input" ? [] : to.from).map((entry) => {
    const [from, port = ""] = entry.split(".");
    return { from, port, to: to.name, rate: rateOf(nodes.find((node) => node.name === from), port, to) };
  }));
}

/**
 * The host counts by node, not by edge. An edge's rate is its reader's where that reads nothing
 * else, and otherwise its source's, in which an actor's own ports are not told apart.
 * @type {(from: PipelineNode | undefined, port: string, to: PipelineNode) => number | undefined}
 */
function rateOf(from, port, to) {
  if (!from || from.role === "output") return undefined;
  if (to.role === "operator" && to.from.length === 1) return to.in.rate;
  if (port === "errors") return from.errors.rate;
  if (from.role === "input") return Math.max(0, from.in.rate - from.errors.rate);
  if (port === "late") return from.late.rate;
  if (port === "") return from.out.rate;
  return to.role === "output" && to.from.length === 1 && to.connected ? to.out.rate : undefined;
}
