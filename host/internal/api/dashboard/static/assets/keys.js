// Offers the selected operator's keys, and shows the state of one.
/** @import {Keys, PipelineNode} from "./types.js" */
import { Refusal, call, parse, read } from "./api.js";
import { byId, field, hostLink, html, onSubmit, onTyping } from "./dom.js";
import * as format from "./format.js";
import { highlight, tokenize } from "./json.js";
import { say, sayFailed, unsay } from "./messages.js";

const maxRows = 400;

/** @type {string[]} The operator's path. It is replaced with the selection, which tells a late answer from a wanted one. */
let operator = [];
/** The operator's number of keys when they were last listed. */
let listedAt = -1;
/** Counts the searches, so that one that has been overtaken can tell. */
let round = 0;
/** Whether the list could still grow without a search. */
let hasRoom = true;

/** @type {(pipeline: string, node: PipelineNode) => void} */
export function showKeys(pipeline, node) {
  if (operator[0] !== pipeline || operator[2] !== node.name) {
    [operator, listedAt, hasRoom] = [[pipeline, "operators", node.name], -1, true];
    round++;
    field("key").value = "";
    byId("keys").replaceChildren();
    unsay("lookup-note");
    showState("");
  }
  byId("lookup").hidden = node.role !== "operator";
  if (node.role === "operator" && node.state_keys !== listedAt && hasRoom) {
    listedAt = node.state_keys;
    search();
  }
}

/** @type {() => Promise<void>} */
async function search() {
  const [mine, contains] = [++round, field("key").value];
  try {
    /** @type {Keys} */
    const { keys, more } = await read([...operator, "keys"], { contains });
    if (mine !== round) return;
    hasRoom = !more && !contains;
    const note = more ? "There are more. Type to narrow them down." : keys.length ? "" : contains ? "No key here has that text." : "No key has state here.";
    byId("keys").replaceChildren(...keys.sort((a, b) => a.localeCompare(b, "en", { numeric: true })).map(newKey), html("p", "note", note));
  } catch (error) {
    if (mine !== round) return;
    listedAt = -1;
    sayFailed("lookup-note", error);
  }
}

/** @type {(key: string) => HTMLElement} */
function newKey(key) {
  const button = html("button", key ? "tag" : "tag empty", key || "the empty key");
  button.type = "button";
  button.addEventListener("click", () => lookUp(key));
  return button;
}

/** @type {(key: string) => Promise<void>} */
async function lookUp(key) {
  const asked = operator;
  showState("");
  if (key === "." || key === "..") return say("lookup-note", "A browser cannot put this key in an address. Use brume ctl.");
  say("lookup-note", "Looking…");
  try {
    const text = await (await call("GET", [...asked, "state", key])).text();
    if (asked !== operator) return;
    unsay("lookup-note");
    showState(text);
  } catch (error) {
    if (asked !== operator) return;
    sayFailed("lookup-note", error);
    if (error instanceof Refusal && error.body.url) byId("lookup-note").append(" ", hostLink("Open its dashboard", error.body.url, asked[0]));
  }
}

/** @type {(text: string) => void} */
function showState(text) {
  byId("key-found").hidden = !text;
  byId("key-state").replaceChildren(highlight(tokenize(text), true));
  if (!text) return;
  const { key, summary, values } = parse(text);
  byId("key-title").replaceChildren(html("strong", "", key || "The empty key"), html("span", "note", ` as of ${format.second(Date.now())}`));
  byId("key-values").replaceChildren(tree(summary ?? values, { rows: maxRows }));
}

/**
 * Shows a value with a row for each member, while the budget lasts.
 * @type {(value: unknown, budget: {rows: number}) => HTMLElement | string}
 */
function tree(value, budget) {
  if (typeof value === "string" && /^\d{4}-\d\d-\d\dT[\d:.]+Z$/.test(value) && Date.parse(value)) return format.clock(value);
  if (value === null || typeof value !== "object") return format.reading(value);
  const members = Object.entries(value);
  if (!members.length) return "none";
  const rows = html("dl", "tree");
  for (const [name, member] of members) {
    if (--budget.rows < 0) return html("div", "", rows, "…");
    rows.append(html("div", "", html("dt", "", Array.isArray(value) ? `${Number(name) + 1}.` : name), html("dd", "", tree(member, budget))));
  }
  return rows;
}

onTyping(field("key"), () => byId("lookup").hidden || search());
onSubmit("lookup", () => lookUp(field("key").value));
