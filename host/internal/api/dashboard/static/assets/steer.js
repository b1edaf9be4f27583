// Changes the selected operator's parallelism, and looks up its keys.
/** @import {PipelineNode, Rescale} from "./types.js" */
import { call, explain } from "./api.js";
import { byId, field, onSubmit, setText } from "./dom.js";
import * as format from "./format.js";
import { highlight, tokenize } from "./json.js";

const parallelism = field("parallelism");

/** @type {string[]} The operator's path. It is replaced with the selection, which tells a late answer from a wanted one. */
let operator = [];
/** Whether the field holds a number that the user has not applied yet. */
let edited = false;

/** @type {(pipeline: string, node: PipelineNode) => void} */
export function showSteering(pipeline, node) {
  if (operator[0] !== pipeline || operator[2] !== node.name) {
    operator = [pipeline, "operators", node.name];
    edited = false;
    for (const id of ["rescaled", "lookup-note", "key-state"]) setText(byId(id), "");
  }
  byId("rescale").hidden = byId("lookup").hidden = node.role !== "operator";
  if (node.role === "operator" && !edited && parallelism.valueAsNumber !== node.parallelism) parallelism.valueAsNumber = node.parallelism;
}

/** @type {(by: number) => void} */
function step(by) {
  parallelism.stepUp(by);
  edited = true;
}

parallelism.addEventListener("input", () => (edited = true));
byId("fewer").addEventListener("click", () => step(-1));
byId("more").addEventListener("click", () => step(1));

onSubmit("rescale", async () => {
  const asked = operator;
  let outcome;
  setText(byId("rescaled"), "Changing…");
  try {
    /** @type {Rescale} */
    const done = await (await call("PUT", [...asked, "parallelism"], { parallelism: parallelism.valueAsNumber })).json();
    outcome = `Now ${format.counted(done.parallelism, "instance")}. Records waited ${format.duration(done.pause_ns)}.`;
  } catch (error) {
    outcome = explain(error);
  }
  if (asked !== operator) return;
  edited = false;
  setText(byId("rescaled"), outcome);
});

onSubmit("lookup", async () => {
  const asked = operator;
  const key = field("key").value;
  let state = "";
  let note = "A browser cannot put this key in an address. Use brume ctl.";
  if (key !== "." && key !== "..") {
    try {
      state = await (await call("GET", [...asked, "state", key])).text();
      note = `As of ${format.clock(Date.now()).slice(0, 8)}`;
    } catch (error) {
      note = explain(error);
    }
  }
  if (asked !== operator) return;
  setText(byId("lookup-note"), note);
  byId("key-state").replaceChildren(highlight(tokenize(state), true));
});
