// Shows a node's mesh: a row for each member, and a column for each pipeline's copies.
/** @import {Mesh, MeshPipeline} from "./types.js" */
import { byId, html, setText } from "./dom.js";
import { counted, duration } from "./format.js";

/** @typedef {{text: string, tone?: "good" | "warn" | "bad" | "owner", note?: string}} Cell */

/** @type {(mesh: Mesh, pipeline: MeshPipeline, member: string, inReach: boolean) => Cell} */
function copy(mesh, pipeline, member, inReach) {
  const here = member === mesh.node;
  const replica = pipeline.replicas.find(({ name }) => name === member);
  if (here && pipeline.activity === "broken") return { text: "Broken", tone: "bad" };
  if (member === pipeline.owner) {
    const well = inReach && (!here || ["running", "finished", "retired"].includes(pipeline.activity));
    return { text: "Owner", tone: well ? "owner" : "bad", note: here ? pipeline.activity : "" };
  }
  if (replica?.lag === undefined) return { text: "Not heard from", tone: "warn" };
  const text = replica.lag ? `${counted(replica.lag, "commit")} behind` : "Up to date";
  if (!inReach) return { text, tone: "warn" };
  return replica.whole ? { text, tone: "good" } : { text: "Catching up", tone: "warn" };
}

/** @type {(parent: HTMLElement, rows: Cell[][], isHeading: (column: number) => boolean) => void} */
function fill(parent, rows, isHeading) {
  while (parent.children.length > rows.length) parent.lastElementChild?.remove();
  rows.forEach((cells, i) => {
    const row = parent.children[i] ?? parent.appendChild(html("tr"));
    while (row.children.length > cells.length) row.lastElementChild?.remove();
    cells.forEach(({ text, tone, note }, j) => {
      const cell = row.children[j] ?? row.appendChild(html(isHeading(j) ? "th" : "td", "", html("span"), html("span", "note")));
      setText(cell.children[0], text);
      setText(cell.children[1], note ? ` ${note}` : "");
      cell.children[0].className = tone ?? "";
    });
  });
}

/** @type {(mesh: Mesh | undefined) => void} */
export function showMesh(mesh) {
  byId("mesh").hidden = !mesh;
  if (!mesh) return;
  const members = [{ name: mesh.node, address: "", reachable: true, round_trip_ns: 0 }, ...mesh.peers];
  const inReach = members.filter(({ reachable }) => reachable).length;
  setText(byId("mesh-note"), `${inReach} of ${counted(members.length, "node")} in reach${mesh.leader ? `, led by ${mesh.leader}` : ""}`);
  const troubles = [...mesh.peers, ...mesh.pipelines].filter(({ trouble }) => trouble).map(({ name, trouble }) => `${name}: ${trouble}`);
  setText(byId("mesh-trouble"), (mesh.waiting ? [`${mesh.node}: ${mesh.waiting}`, ...troubles] : troubles).join("\n"));

  const headings = mesh.pipelines.map(({ name, term }) => ({ text: name, note: term ? `term ${term}` : "no owner yet" }));
  fill(byId("mesh-head"), [[{ text: "Node" }, { text: "Round trip" }, ...headings]], () => true);
  // By name, since rows in order of round trip would keep changing places.
  members.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  /** @type {Cell[][]} */
  const rows = members.map(({ name, address, reachable, round_trip_ns }) => [
    { text: name, note: name === mesh.node ? "this node" : address },
    reachable ? { text: name === mesh.node ? "" : duration(round_trip_ns) } : { text: "Out of reach", tone: "bad" },
    ...mesh.pipelines.map((pipeline) => copy(mesh, pipeline, name, reachable)),
  ]);
  fill(byId("members"), rows, (column) => column === 0);
}
