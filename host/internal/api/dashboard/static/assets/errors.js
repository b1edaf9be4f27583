// Lists a pipeline's latest failures.
/** @import {Failure, Pipeline} from "./types.js" */
import { byId, html, setText } from "./dom.js";
import * as format from "./format.js";

const maxFailures = 50;
const list = byId("failures");

/** @type {Map<string, HTMLElement>} The rows on show. They are kept, so that text can be selected while more come. */
let rows = new Map();

/** @type {(failure: Failure) => HTMLElement} */
export function failureRow({ at, node, error, origin, key, payload }) {
  const about = html("div", "about", html("time", "", format.clock(at)), html("strong", "", node));
  if (key) about.append(html("span", "tag", key));
  if (origin) about.append(html("span", "", origin));
  return html("li", "", about, html("p", "problem", error), html("code", "", payload ?? ""));
}

/**
 * Leaves out the nodes that have dead letters, which are listed as such.
 * @type {(recent: Failure[], pipeline: Pipeline | undefined) => void}
 */
export function showErrors(recent, pipeline) {
  const failures = recent.filter(({ node }) => !Object.hasOwn(pipeline?.dead_letters ?? {}, node));
  byId("errors").hidden = !failures.length && pipeline?.dead_letters !== undefined;
  const before = rows;
  rows = new Map();
  for (const failure of failures.slice(-maxFailures)) {
    let id = JSON.stringify(failure);
    while (rows.has(id)) id += "+";
    rows.set(id, before.get(id) ?? list.insertBefore(failureRow(failure), list.firstChild));
  }
  for (const [id, row] of before) if (!rows.has(id)) row.remove();
  setText(byId("errors-note"), rows.size ? `the latest ${rows.size === 1 ? "one" : rows.size}` : "No record has failed since the last start or reload.");
}
