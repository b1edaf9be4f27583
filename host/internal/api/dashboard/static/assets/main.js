// Asks for the token, polls the host while the page is in view, and hands the answers to the panels.
/** @import {Mesh, Pipeline, Release} from "./types.js" */
import { Refusal, awaitedRelease, call, explain, forgetToken, hasToken, keepToken, meshOf, parse } from "./api.js";
import { showControls, startControls } from "./controls.js";
import { showDetails } from "./details.js";
import { byId, field, html, onSubmit, setText } from "./dom.js";
import { showErrors } from "./errors.js";
import { second } from "./format.js";
import { showGraph } from "./graph.js";
import { showHosts } from "./hosts.js";
import { showKeys } from "./keys.js";
import { showLetters } from "./letters.js";
import { showMesh } from "./mesh.js";
import { reviewMessages, unsayAll } from "./messages.js";
import { nodesOf } from "./nodes.js";
import { showOverview } from "./overview.js";
import { showAlarms, showTags } from "./plant.js";
import { showPlots, suspendPlots } from "./plots.js";
import { pipelineTone, showVerdict } from "./problems.js";
import { showRecords, suspendRecords } from "./records.js";
import { showRelease } from "./release.js";
import { showSteering } from "./steer.js";

const pollEveryMS = 1000;
// With less than this much of the node's panel in view, selecting a node scrolls to it.
const panelInViewPX = 160;

/** @type {Pipeline[]} */
let pipelines = [];
/** @type {Mesh | undefined} */
let mesh;
/** @type {Release | undefined} What a host that runs no pipeline says of its releases. */
let awaited;
let selected = "";
let answeredAt = 0;
let away = false;
/** Counts the polls, so that one that has been overtaken can tell. */
let round = 0;

/**
 * The name in the address, which may be a typo.
 * @type {() => string}
 */
function wanted() {
  try {
    return decodeURIComponent(location.hash.slice(1));
  } catch {
    return location.hash.slice(1);
  }
}

/** @type {() => Pipeline | undefined} */
const current = () => (wanted() ? pipelines.find(({ name }) => name === wanted()) : pipelines[0]);

/** @type {() => void} */
function suspend() {
  suspendPlots();
  suspendRecords();
}

/** @type {() => void} */
function showTabs() {
  const nav = byId("pipelines");
  const tabs = pipelines.length > 1 || !current() ? pipelines : [];
  while (nav.children.length > tabs.length) nav.lastElementChild?.remove();
  tabs.forEach((pipeline, i) => {
    const tab = nav.children[i] ?? nav.appendChild(html("a"));
    setText(tab, pipeline.name);
    tab.setAttribute("href", `#${encodeURIComponent(pipeline.name)}`);
    tab.setAttribute("data-tone", pipelineTone(pipeline));
    tab.setAttribute("title", pipeline.problems?.map(({ node, brief }) => (node ? `${node}: ${brief}` : brief)).join("\n") ?? pipeline.outcome ?? pipeline.state);
    tab.setAttribute("aria-current", pipeline === current() ? "page" : "false");
  });
}

/**
 * Says why there is no pipeline to show.
 * @type {() => string}
 */
function whyNone() {
  const owner = mesh?.pipelines.find(({ name }) => name === wanted())?.owner;
  if (owner && owner !== mesh?.node) return `${wanted()} runs on the member ${owner}, and not on this one.`;
  if (pipelines.length) return `There is no pipeline “${wanted()}” here. Choose one above.`;
  return mesh ? "No pipeline runs on this member. It stands by." : "No pipeline is running yet.";
}

/** @type {() => void} */
function render() {
  const pipeline = current();
  showTabs();
  showMesh(mesh);
  showRelease(pipeline?.release ?? awaited, pipeline?.name);
  byId("host").hidden = !answeredAt;
  byId("pipeline").hidden = !pipeline;
  setText(byId("absent"), pipeline ? "" : whyNone());
  if (!pipeline) {
    document.title = "Brume";
    return suspend();
  }
  const nodes = nodesOf(pipeline);
  const node = [selected, ...(pipeline.problems ?? []).map((problem) => problem.node), pipeline.operators[0]?.name]
    .map((name) => nodes.find((each) => each.name === name)).find(Boolean) ?? nodes[0];
  selected = node.name;
  showControls(pipeline);
  showVerdict(pipeline, nodes.map(({ name }) => name), mesh?.problems ?? []);
  showAlarms(pipeline);
  showOverview(pipeline);
  showGraph(pipeline, nodes, selected, select);
  showDetails(pipeline, node);
  showSteering(pipeline, node);
  showTags(pipeline);
  showHosts(pipeline);
  if (away || document.hidden) return;
  showKeys(pipeline.name, node);
  showLetters(pipeline);
  showRecords(pipeline, node);
  showPlots(pipeline);
}

/** @type {(name: string) => void} */
function select(name) {
  selected = name;
  render();
  const { top } = byId("node").getBoundingClientRect();
  if (top < 0 || top > innerHeight - panelInViewPX) byId("node").scrollIntoView({ block: "nearest" });
}

/** @type {(problem: string) => void} */
function askForToken(problem) {
  forgetToken();
  [pipelines, mesh, awaited, answeredAt] = [[], undefined, undefined, 0];
  render();
  byId("gate").hidden = false;
  byId("forget").hidden = true;
  setText(byId("notice"), "");
  setText(byId("gate-problem"), problem);
  field("token").focus();
}

/** @type {(trouble: string) => void} */
function setAway(trouble) {
  away = trouble !== "";
  document.body.classList.toggle("away", away);
  const age = answeredAt ? ` These figures are from ${second(answeredAt)}.` : "";
  setText(byId("notice"), away ? `${trouble}${age} Trying again…` : "");
  // A tap whose host lost power would never end by itself.
  if (away) {
    document.title = "No answer · Brume";
    suspend();
  }
}

/** @type {() => Promise<void>} */
async function poll() {
  const mine = ++round;
  if (document.hidden) return suspend();
  try {
    const askedAt = performance.now();
    const response = await call("GET", []);
    const [answer, site] = await Promise.all([response.text().then(parse), meshOf(response)]);
    const release = answer.length || site ? undefined : await awaitedRelease();
    if (mine !== round) return;
    [pipelines, mesh, awaited] = [answer, site, release];
    answeredAt = Date.now();
    byId("gate").hidden = true;
    byId("forget").hidden = false;
    setAway("");
    const pipeline = current();
    if (pipeline) {
      // Otherwise a change in the host's list would put another pipeline under the user's hand.
      if (!wanted()) history.replaceState(null, "", `#${encodeURIComponent(pipeline.name)}`);
      reviewMessages(pipeline, askedAt);
    }
    render();
    const failures = pipeline && (await (await call("GET", [pipeline.name, "errors"])).json());
    if (mine === round) showErrors(failures ?? [], pipeline);
  } catch (error) {
    if (mine !== round) return;
    if (error instanceof Refusal && error.status === 401) return askForToken("The host does not accept that token.");
    setAway(explain(error));
  }
  setTimeout(() => mine === round && poll(), pollEveryMS);
}

onSubmit("gate", () => {
  keepToken(field("token").value.trim());
  field("token").value = "";
  poll();
});
byId("forget").addEventListener("click", () => {
  forgetToken();
  location.reload();
});
document.addEventListener("visibilitychange", () => hasToken() && poll());
byId("problems").addEventListener("click", ({ target }) => target instanceof HTMLButtonElement && select(target.textContent ?? ""));
byId("tag-filter").addEventListener("input", render);
startControls(poll);
addEventListener("resize", render);
addEventListener("hashchange", () => {
  selected = "";
  unsayAll();
  showErrors([], current());
  render();
  if (hasToken()) poll();
});

if (hasToken()) poll();
else askForToken("");
