// Shows the release that runs and what became of the latest one, and goes back one release.
/** @import {Release} from "./types.js" */
import { askToConfirm, onClick, waitFor } from "./actions.js";
import { call } from "./api.js";
import { byId, html, setRows, setText } from "./dom.js";
import * as format from "./format.js";
import { sayDone, sayFailed, unsay } from "./messages.js";

/** @type {{pipeline?: string, previous?: string}} */
let shown = {};

/** @type {(release: Release | undefined, pipeline: string | undefined) => void} */
export function showRelease(release, pipeline) {
  byId("release").hidden = !release;
  if (!release) return;
  const { source, digest, published, trial, previous, checked, trouble, last_attempt: attempt } = release;
  shown = { pipeline, previous };
  byId("rollback").hidden = !previous || !pipeline;
  setText(byId("release-note"), source);
  const facts = [
    ["Running", digest ? format.digest(digest) + (published ? `, pushed ${format.second(published)}` : "") : "none yet"],
    ["On trial", trial ?? ""],
    ["Last attempt", attempt ? `${format.digest(attempt.digest)}: ${attempt.outcome.replace("_", " ")}, ${format.second(attempt.at)}` : ""],
    ["Reason", attempt?.reason ?? ""],
    ["Previous", previous ? format.digest(previous) : ""],
    ["Registry", trouble ?? (checked ? `answered ${format.second(checked)}` : "has not answered yet")],
  ];
  setRows(byId("release-facts"), facts.filter(([, value]) => value), () => html("div", "", html("dt"), html("dd")));
}

onClick(byId("rollback"), async () => {
  const { pipeline = "", previous = "" } = shown;
  if (!(await askToConfirm(`Go back to the release ${format.digest(previous)}? It stays until a newer one is pushed.`, "Roll back"))) return;
  await waitFor(byId("rollback"), "Rolling back…", async () => {
    unsay("release-outcome");
    await call("POST", [pipeline, "rollback"]).then(() => sayDone("release-outcome", "Rolled back."), (error) => sayFailed("release-outcome", error));
  });
});
