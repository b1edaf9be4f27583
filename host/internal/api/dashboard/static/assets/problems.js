// Answers "is anything wrong, and where?" with the host's own list of problems.
/** @import {Pipeline, Problem} from "./types.js" */
import { byId, html, setRows, setText } from "./dom.js";

/** @typedef {"good" | "warn" | "bad" | "idle"} Tone */

/**
 * The colour of the worst problem.
 * @type {(problems: Problem[]) => Tone}
 */
export const toneOf = (problems) => (problems.some(({ level }) => level === "error") ? "bad" : problems.length ? "warn" : "good");

/** @type {(pipeline: Pipeline) => Tone} */
export const pipelineTone = ({ problems = [], state }) => (state === "stopped" && !problems.length ? "idle" : toneOf(problems));

/** @type {(pipeline: Pipeline, node: string) => Problem[]} */
export const problemsAt = ({ problems = [] }, node) => problems.filter((problem) => problem.node === node);

/**
 * Lists problems as sentences about their nodes, or about whole. A node for which canSelect holds is a button.
 * @type {(list: HTMLElement, problems: Problem[], whole: string, canSelect?: (problem: Problem) => boolean) => void}
 */
export function listProblems(list, problems, whole, canSelect = () => false) {
  setRows(list, problems.map(({ node, text }) => [node ?? whole, ` ${text}`]), () => html("li", "", html("button", "where"), html("span")));
  problems.forEach((problem, i) => {
    list.children[i].setAttribute("data-tone", toneOf([problem]));
    list.children[i].children[0].toggleAttribute("disabled", !canSelect(problem));
  });
}

/** @type {(pipeline: Pipeline, nodes: string[], ofMesh: Problem[]) => void} */
export function showVerdict(pipeline, nodes, ofMesh) {
  const own = pipeline.problems ?? [];
  const all = [...own, ...ofMesh.map((problem) => ({ ...problem, node: problem.node ? `Member ${problem.node}` : "The mesh" }))];
  all.sort((a, b) => a.level.localeCompare(b.level));
  const well = pipeline.outcome === "finished" ? "Finished: its inputs have ended, and all is delivered." : pipeline.state === "stopped" ? "Stopped, with no error." : "Nothing is wrong.";
  byId("verdict").dataset.tone = all.length ? toneOf(all) : pipelineTone(pipeline);
  setText(byId("well"), all.length ? "" : well);
  listProblems(byId("problems"), all, pipeline.name, ({ node }) => nodes.includes(node ?? ""));
  document.title = `${all.length ? `(${all.length}) ` : ""}${pipeline.name} · Brume`;
}
