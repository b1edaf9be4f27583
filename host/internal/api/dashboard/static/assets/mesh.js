// Shows a member's mesh: a row for each member, and a column for each pipeline's copies.
/** @import {Mesh, MeshPipeline} from "./types.js" */
/** @import {Cell} from "./table.js" */
import { byId, setText } from "./dom.js";
import { counted, duration } from "./format.js";
import { listProblems } from "./problems.js";
import { fillTable } from "./table.js";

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

/** @type {(mesh: Mesh | undefined) => void} */
export function showMesh(mesh) {
  byId("mesh").hidden = !mesh;
  if (!mesh) return;
  const members = [{ name: mesh.node, address: "", reachable: true, round_trip_ns: 0 }, ...mesh.peers];
  const inReach = members.filter(({ reachable }) => reachable).length;
  setText(byId("mesh-note"), `${inReach} of ${counted(members.length, "member")} in reach${mesh.leader ? `, led by ${mesh.leader}` : ""}`);
  listProblems(byId("mesh-trouble"), mesh.problems ?? [], "The mesh");

  const headings = mesh.pipelines.map(({ name, term }) => ({ text: name, note: term ? `term ${term}` : "no owner yet" }));
  fillTable(byId("mesh-head"), [[{ text: "Member" }, { text: "Round trip" }, ...headings]]);
  // By name, since rows in order of round trip would keep changing places.
  members.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  /** @type {Cell[][]} */
  const rows = members.map(({ name, address, reachable, round_trip_ns }) => [
    { text: name, note: name === mesh.node ? "this member" : address },
    reachable ? { text: name === mesh.node ? "" : duration(round_trip_ns) } : { text: "Out of reach", tone: "bad" },
    ...mesh.pipelines.map((pipeline) => copy(mesh, pipeline, name, reachable)),
  ]);
  fillTable(byId("members"), rows);
}
