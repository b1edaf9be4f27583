// Asks for the token, polls the host while the page is in view, and hands the answers to the panels.
/** @import {Mesh, Pipeline} from "./types.js" */
import { Refusal, call, explain, forgetToken, hasToken, keepToken, meshOf } from "./api.js";
import { showDetails } from "./details.js";
import { byId, field, html, onSubmit, setText } from "./dom.js";
import { showErrors } from "./errors.js";
import { clock } from "./format.js";
import { showGraph } from "./graph.js";
import { showMesh } from "./mesh.js";
import { nodesOf } from "./nodes.js";
import { showOverview } from "./overview.js";
import { showPlots, suspendPlots } from "./plots.js";
import { showRecords, suspendRecords } from "./records.js";
import { showSteering } from "./steer.js";

const pollEveryMS = 1000;

/** @type {Pipeline[]} */
let pipelines = [];
/** @type {Mesh | undefined} */
let mesh;
let selected = "";
let answeredAt = 0;
let away = false;
/** Counts the polls, so that one that has been overtaken can tell. */
let round = 0;

/** @type {(pipeline: Pipeline) => string} */
const link = (pipeline) => `#${encodeURIComponent(pipeline.name)}`;

/** @type {() => Pipeline | undefined} */
const current = () => pipelines.find((pipeline) => link(pipeline) === location.hash) ?? pipelines[0];

/** @type {() => void} */
function suspend() {
  suspendPlots();
  suspendRecords();
}

/** @type {() => void} */
function showTabs() {
  const nav = byId("pipelines");
  const tabs = pipelines.length > 1 ? pipelines : [];
  while (nav.children.length > tabs.length) nav.lastElementChild?.remove();
  tabs.forEach((pipeline, i) => {
    const tab = nav.children[i] ?? nav.appendChild(html("a"));
    setText(tab, pipeline.name);
    tab.setAttribute("href", link(pipeline));
    tab.setAttribute("data-state", pipeline.state);
    tab.setAttribute("aria-current", pipeline === current() ? "page" : "false");
  });
}

/** @type {() => void} */
function render() {
  const pipeline = current();
  showTabs();
  showMesh(mesh);
  byId("host").hidden = !pipeline && !mesh;
  byId("pipeline").hidden = !pipeline;
  if (!pipeline) return suspend();
  const nodes = nodesOf(pipeline);
  const node = nodes.find(({ name }) => name === selected) ?? nodes.find(({ role }) => role === "operator") ?? nodes[0];
  showOverview(pipeline);
  showGraph(nodes, pipeline.bottleneck, node.name, select);
  showDetails(node);
  showSteering(pipeline.name, node);
  if (away || document.hidden) return;
  showRecords(pipeline.name, node);
  showPlots(pipeline);
}

/** @type {(name: string) => void} */
function select(name) {
  selected = name;
  render();
}

/** @type {(problem: string) => void} */
function askForToken(problem) {
  forgetToken();
  pipelines = [];
  mesh = undefined;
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
  const age = answeredAt ? ` These figures are from ${clock(answeredAt).slice(0, -4)}.` : "";
  setText(byId("notice"), away ? `${trouble}${age} Trying again…` : pipelines.length || mesh ? "" : "No pipeline is running yet.");
  // A tap whose host lost power would never end by itself.
  if (away) suspend();
}

/** @type {() => Promise<void>} */
async function poll() {
  const mine = ++round;
  if (document.hidden) return suspend();
  try {
    const response = await call("GET", []);
    const [answer, site] = await Promise.all([response.json(), meshOf(response)]);
    if (mine !== round) return;
    mesh = site;
    pipelines = answer ?? [];
    answeredAt = Date.now();
    byId("gate").hidden = true;
    byId("forget").hidden = false;
    setAway("");
    render();
    const pipeline = current();
    const failures = pipeline && (await (await call("GET", [pipeline.name, "errors"])).json());
    if (mine === round) showErrors(failures ?? []);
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
addEventListener("resize", render);
addEventListener("hashchange", () => {
  showErrors([]);
  render();
  if (hasToken()) poll();
});

if (hasToken()) poll();
else askForToken("");
