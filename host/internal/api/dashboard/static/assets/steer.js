// Changes the selected operator's parallelism.
/** @import {Pipeline, PipelineNode, Rescale} from "./types.js" */
import { onClick, waitFor } from "./actions.js";
import { call } from "./api.js";
import { byId, field, onSubmit, setText } from "./dom.js";
import * as format from "./format.js";
import { say, sayFailed, unsay } from "./messages.js";

const parallelism = field("parallelism");

/** @type {string[]} The operator's path. It is replaced with the selection, which tells a late answer from a wanted one. */
let operator = [];
/** Whether the field holds a number that the user has not applied yet. */
let edited = false;

/** @type {(pipeline: Pipeline, node: PipelineNode) => void} */
export function showSteering(pipeline, node) {
  if (operator[0] !== pipeline.name || operator[2] !== node.name) {
    operator = [pipeline.name, "operators", node.name];
    edited = false;
    unsay("rescaled");
  }
  // Hosts that share a pipeline all run it as its file says.
  byId("rescale").hidden = node.role !== "operator" || pipeline.state === "stopped" || pipeline.partitions !== undefined;
  if (node.role !== "operator") return;
  if (!edited && parallelism.valueAsNumber !== node.parallelism) parallelism.valueAsNumber = node.parallelism;
  byId("auto").hidden = !node.pinned;
  setText(byId("scaling"), node.auto ? "It follows the load. Applying a number pins it there." : node.pinned ? "Pinned: it no longer follows the load, even after a restart." : "");
}

/** @type {(by: number) => void} */
function step(by) {
  parallelism.stepUp(by);
  edited = true;
}

/** @type {(wanted: number | "auto") => Promise<void>} */
async function rescale(wanted) {
  const asked = operator;
  unsay("rescaled");
  try {
    /** @type {Rescale} */
    const done = await (await call("PUT", [...asked, "parallelism"], { parallelism: wanted })).json();
    if (asked !== operator) return;
    say("rescaled", `Now ${format.counted(done.parallelism, "instance")}. Records waited ${format.duration(done.pause_ns)}.`,
      ({ operators }) => operators.find(({ name }) => name === asked[2])?.parallelism === done.parallelism);
  } catch (error) {
    if (asked !== operator) return;
    sayFailed("rescaled", error);
  }
  edited = false;
}

parallelism.addEventListener("input", () => (edited = true));
byId("fewer").addEventListener("click", () => step(-1));
byId("more").addEventListener("click", () => step(1));
onSubmit("rescale", () => waitFor(byId("apply"), "Applying…", () => rescale(parallelism.valueAsNumber)));
onClick(byId("auto"), () => waitFor(byId("auto"), "Changing…", () => rescale("auto")));
