// Lists a pipeline's stored dead letters, and replays or discards them.
/** @import {Letter, Letters, Pipeline} from "./types.js" */
import { askToConfirm, onClick, waitFor } from "./actions.js";
import { afterLastAnswer, call, read } from "./api.js";
import { byId, field, html, onTyping, setText } from "./dom.js";
import { failureRow } from "./errors.js";
import * as format from "./format.js";
import { sayDone, sayFailed, unsay } from "./messages.js";

const pageSize = 25;
const maxShown = 500;
const maxPayload = 1024;
const list = byId("letter-list");
const nodeMenu = field("letter-node");

let pipeline = "";
/** The number in the store as of the latest poll, and as of when the list was read. */
let [stored, storedAtRead] = [0, 0];
/** @type {Letter[]} Newest first. */
let letters = [];
/** @type {number | undefined} Where the next older page starts. */
let cursor;
/** @type {Record<string, string>} The filter that the list was read with, and that its buttons apply to. */
let filter = {};
/** Counts the reads, so that one that has been overtaken can tell. */
let round = 0;
let reading = false;
/** Where hosts share the pipeline, a new letter can have a lower number than a listed one. Its time then tells them apart. */
let shared = false;
let readAt = "";

/** @type {(shown: Pipeline) => void} */
export function showLetters({ name, dead_letters = {}, state, partitions }) {
  if (name !== pipeline) {
    [pipeline, letters, cursor, storedAtRead, reading] = [name, [], undefined, 0, false];
    round++;
    nodeMenu.value = field("letter-key").value = field("letter-error").value = "";
    list.replaceChildren();
  }
  shared = partitions !== undefined;
  stored = format.total(Object.values(dead_letters));
  offerNodes(Object.keys(dead_letters));
  byId("letters").classList.toggle("read-only", state === "stopped");
  // New letters wait for a click, since rows that move would have the user discard the wrong one.
  if (!reading && (stored < storedAtRead || (stored > storedAtRead && !letters.length))) readPage();
  describe();
}

/** @type {(nodes: string[]) => void} */
function offerNodes(nodes) {
  const chosen = nodeMenu.value;
  const values = [...new Set(["", ...nodes, chosen])];
  if (values.join() === [...nodeMenu.querySelectorAll("option")].map(({ value }) => value).join()) return;
  nodeMenu.replaceChildren(...values.map((value) => new Option(value || "All nodes", value, false, value === chosen)));
}

/** @type {() => void} */
function describe() {
  const filtered = Object.keys(filter).length > 0;
  byId("letters").hidden = !stored && !byId("letter-outcome").textContent;
  byId("letter-filter").hidden = !stored;
  byId("letter-actions").hidden = !letters.length;
  byId("letters-newer").hidden = stored <= storedAtRead || !letters.length;
  byId("letters-older").hidden = cursor === undefined || letters.length >= maxShown;
  const matches = cursor === undefined ? format.count(letters.length) : `at least ${format.count(letters.length)}`;
  setText(byId("letters-note"), `${format.count(stored)} stored${filtered ? `, ${matches} matching` : ""}`);
}

/** @type {(from?: number) => Promise<void>} Without from, it starts again with the newest. */
async function readPage(from) {
  const mine = ++round;
  const typed = { node: nodeMenu.value, key: field("letter-key").value, error: field("letter-error").value };
  const wanted = from === undefined ? Object.fromEntries(Object.entries(typed).filter(([, value]) => value)) : filter;
  const query = { ...wanted, newest: "true", limit: `${pageSize}`, max_payload: `${maxPayload}`, ...(from !== undefined && { cursor: `${from}` }) };
  const count = stored;
  reading = true;
  try {
    /** @type {Letters} */
    const page = count ? await read([pipeline, "dead-letters"], query) : { letters: [] };
    if (mine !== round) return;
    if (from === undefined) {
      [letters, storedAtRead, filter, readAt] = [[], count, wanted, afterLastAnswer()];
      list.replaceChildren();
    }
    letters.push(...page.letters);
    list.append(...page.letters.map(newRow));
    cursor = page.next;
  } catch (error) {
    if (mine !== round) return;
    sayFailed("letter-outcome", error);
  }
  reading = false;
  describe();
}

/** @type {(letter: Letter) => HTMLElement} */
function newRow(letter) {
  const { number, failed_at, payload, payload_base64, size, replayable } = letter;
  const text = payload ?? (payload_base64 ? `base64: ${payload_base64}` : "");
  const row = failureRow({ ...letter, at: failed_at, payload: size > maxPayload ? `${text} … ${format.bytes(size)} in all` : text });
  const [replay, discard] = [html("button", "small replay", "Replay"), html("button", "small discard", "Discard")];
  onClick(replay, () => replayLetters(replay, { numbers: [number] }));
  onClick(discard, () => discardLetters(discard, { numbers: [number] }, `dead letter ${number}`));
  row.children[0].prepend(html("span", "", `#${number}`));
  row.children[0].append(html("span", "actions", ...(replayable ? [replay] : []), discard));
  return row;
}

/**
 * @param {HTMLElement} button
 * @param {string} label The button's while it waits.
 * @param {string} verb
 * @param {object} choice Which letters.
 * @param {(counts: Record<string, number>) => string} tell
 * @returns {Promise<void>}
 */
const change = (button, label, verb, choice, tell) => waitFor(button, label, async () => {
  const asked = pipeline;
  unsay("letter-outcome");
  try {
    const counts = await (await call("POST", [asked, "dead-letters", verb], choice)).json();
    if (asked !== pipeline) return;
    sayDone("letter-outcome", tell(counts) + (counts.elsewhere ? " Other hosts have their own: repeat this there." : ""));
    await readPage();
  } catch (error) {
    if (asked === pipeline) sayFailed("letter-outcome", error);
  }
});

/** @type {(button: HTMLElement, choice: object) => Promise<void>} */
const replayLetters = (button, choice) => change(button, "Replaying…", "replay", choice, ({ replayed, failed_again, left }) => [
  `Replayed ${format.count(replayed)}.`,
  failed_again && `${format.count(failed_again)} failed again.`,
  left && `${format.count(left)} cannot be replayed.`,
].filter(Boolean).join(" "));

/** @type {(button: HTMLElement, choice: object, what: string) => Promise<void>} */
async function discardLetters(button, choice, what) {
  const asked = pipeline;
  if (!(await askToConfirm(`Discard ${what}? That cannot be undone.`, "Discard")) || asked !== pipeline) return;
  await change(button, "Discarding…", "discard", choice, ({ discarded }) => `Discarded ${format.count(discarded)}.`);
}

/** @type {() => object} All that match, up to the newest that the user has seen. */
const allListed = () => ({ ...filter, through: Math.max(...letters.map(({ number }) => number)), ...(shared && { until: readAt }) });

onClick(byId("replay-all"), () => replayLetters(byId("replay-all"), allListed()));
onClick(byId("discard-all"), () => {
  const listed = format.counted(letters.length, "dead letter");
  const older = Object.keys(filter).length ? "all older ones that match" : "all older ones";
  discardLetters(byId("discard-all"), allListed(), `the ${listed} in the list${cursor === undefined ? "" : `, and ${older}`}`);
});
onClick(byId("letters-newer"), () => readPage());
onClick(byId("letters-older"), () => reading || readPage(cursor));
onTyping(byId("letter-filter"), () => readPage());
byId("letter-filter").addEventListener("submit", (event) => event.preventDefault());
