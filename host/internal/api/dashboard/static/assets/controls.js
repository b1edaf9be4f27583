// Shows a pipeline's state, and pauses, resumes and reloads it.
/** @import {Decision, Pipeline} from "./types.js" */
import { ask, onClick, setWaiting, waitFor } from "./actions.js";
import { Refusal, call } from "./api.js";
import { byId, html, setText } from "./dom.js";
import * as format from "./format.js";
import { sayDone, sayFailed, unsay } from "./messages.js";

/** @typedef {{keep: string[], drop: string[], rename: {from: string, to: string}[]}} Choices */

/** @type {Pipeline | undefined} */
let shown;
/** @type {Map<string, string>} The pause button's label for each pipeline that has yet to answer it. */
const waiting = new Map();

/** @type {(pipeline: Pipeline) => void} */
export function showControls(pipeline) {
  const { name, state, outcome, pausing, uptime_ns, release } = (shown = pipeline);
  const label = waiting.get(name) ?? (pausing ? "Pausing…" : "");
  setText(byId("name"), name);
  setText(byId("state"), outcome ?? state);
  byId("state").dataset.tone = outcome === "failed" ? "bad" : state === "running" ? "good" : state === "paused" ? "warn" : "idle";
  const about = [state === "stopped" ? "" : `up ${format.uptime(uptime_ns)}`, release?.digest && `release ${format.digest(release.digest)}`];
  setText(byId("uptime"), about.filter(Boolean).join(" · "));
  setText(byId("pause"), label || (state === "paused" ? "Resume" : "Pause"));
  setWaiting(byId("pause"), label !== "");
  byId("controls").hidden = state === "stopped";
}

/** @type {(refresh: () => Promise<void>) => void} refresh asks the host for news. */
export function startControls(refresh) {
  onClick(byId("pause"), async () => {
    if (!shown) return;
    const { name, state } = shown;
    waiting.set(name, state === "paused" ? "Resuming…" : "Pausing…");
    unsay("control-note");
    showControls(shown);
    try {
      await call("POST", [name, state === "paused" ? "resume" : "pause"]);
      await refresh();
    } catch (error) {
      if (shown.name === name) sayFailed("control-note", error);
    }
    waiting.delete(name);
    showControls(shown);
  });
  onClick(byId("reload"), () => waitFor(byId("reload"), "Reloading…", () => reload(shown?.name ?? "").then(refresh)));
}

/** @type {(name: string, choices?: Choices) => Promise<void>} */
async function reload(name, choices) {
  unsay("control-note");
  try {
    await call("POST", [name, "reload"], choices);
    if (shown?.name === name) sayDone("control-note", "Reloaded.");
  } catch (error) {
    if (shown?.name !== name) return;
    const decisions = error instanceof Refusal && !choices ? (error.body.decisions ?? []) : [];
    if (!decisions.length) return sayFailed("control-note", error);
    const chosen = await decide(decisions, /** @type {Refusal} */ (error).message);
    return chosen ? reload(name, chosen) : sayDone("control-note", "Not reloaded. The old version runs on.");
  }
}

/**
 * Asks what is to become of each node's stored data. Nothing is chosen for the user, since a wrong choice loses data.
 * @type {(decisions: Decision[], why: string) => Promise<Choices | undefined>}
 */
async function decide(decisions, why) {
  const menus = decisions.map(({ node, kind, choices, rename_to = [] }) => {
    const data = kind === "output" ? "backlog" : kind === "input" ? "position" : "state";
    const menu = html("select", "", new Option("Choose…", ""));
    if (choices.includes("keep")) menu.append(new Option(`Keep its ${data}`, "keep"));
    if (choices.includes("rename")) menu.append(...rename_to.map((to) => new Option(`Rename it to ${to}, with its ${data}`, `rename ${to}`)));
    if (choices.includes("drop")) menu.append(new Option(`Drop its ${data} for good`, "drop"));
    return Object.assign(menu, { name: node, required: true });
  });
  setText(byId("decide-why"), why);
  byId("decisions").replaceChildren(...decisions.map(({ node, kind }, i) => html("label", "", `${kind} ${node}`, menus[i])));
  if (!(await ask("decide"))) return undefined;
  /** @type {Choices} */
  const chosen = { keep: [], drop: [], rename: [] };
  for (const { name, value } of menus) {
    if (value === "keep" || value === "drop") chosen[value].push(name);
    else chosen.rename.push({ from: name, to: value.slice("rename ".length) });
  }
  return chosen;
}
