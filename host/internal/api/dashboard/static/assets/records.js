// Taps the selected node, and lists its latest records.
/** @import {Pipeline, PipelineNode, Sample} from "./types.js" */
import { tap } from "./api.js";
import { byId, html, setText } from "./dom.js";
import * as format from "./format.js";
import { highlight, member, tokenize } from "./json.js";

const rate = 10;
const maxSamples = 50;
const list = byId("samples");

let source = { pipeline: "", node: "" };
let wanted = false;
/** @type {(() => void) | undefined} */
let close;

/** @type {(pipeline: Pipeline, node: PipelineNode) => void} */
export function showRecords({ name: pipeline, state }, node) {
  byId("tap").hidden = state === "stopped";
  if (state === "stopped") return suspendRecords();
  if (source.pipeline !== pipeline || source.node !== node.name) {
    suspendRecords();
    source = { pipeline, node: node.name };
    list.replaceChildren();
  }
  follow();
}

/**
 * Closes the tap until the next showRecords.
 * @type {() => void}
 */
export function suspendRecords() {
  close?.();
  close = undefined;
}

/** @type {(trouble: string) => void} */
const report = (trouble) => setText(byId("tap-note"), trouble || `of ${source.node}, up to ${rate}/s`);

/** @type {() => void} */
function follow() {
  setText(byId("tap-toggle"), wanted ? "Stop" : "Tap");
  if (wanted) {
    if (!close) report("");
    close ??= tap(source.pipeline, source.node, rate, add, report);
  } else {
    suspendRecords();
    setText(byId("tap-note"), list.children.length ? `of ${source.node}, stopped` : `Tap ${source.node} to see what flows through it.`);
  }
}

/** @type {(sample: Sample, line: string) => void} */
function add({ time, key, port, record, text, dropped }, line) {
  if (record === undefined && text === undefined && !time) return;
  const about = html("div", "about");
  if (time) about.append(html("time", "", format.clock(time)));
  if (key) about.append(html("span", "tag", key));
  if (port) about.append(html("span", "tag port", port));
  if (dropped) about.append(html("span", "", `after ${format.count(dropped)} not shown`));
  const payload = record === undefined ? (text ?? "") : highlight(member(tokenize(line), "record"), false);
  list.prepend(html("li", "", about, html("code", "", payload)));
  list.children[maxSamples]?.remove();
}

byId("tap-toggle").addEventListener("click", () => {
  wanted = !wanted;
  follow();
});
