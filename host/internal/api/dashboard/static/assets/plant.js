// Shows the plant itself: the alarms that are active, and the latest value of each tag.
/** @import {Pipeline} from "./types.js" */
/** @import {Cell} from "./table.js" */
import { byId, field, setText } from "./dom.js";
import * as format from "./format.js";
import { fillTable } from "./table.js";

/** @type {Record<string, Cell["tone"]>} Worst first. */
const qualityTones = { bad: "bad", stale: "warn", uncertain: "warn", good: "good" };
const qualities = Object.keys(qualityTones);

/** @type {(pipeline: Pipeline) => void} */
export function showAlarms({ operators }) {
  const active = format.total(operators.map(({ alarms }) => alarms?.active ?? 0));
  const latest = operators.flatMap(({ name, alarms }) => (alarms?.latest ?? []).map((alarm) => ({ ...alarm, node: name })));
  latest.sort((a, b) => Date.parse(b.since) - Date.parse(a.since));
  byId("alarms").hidden = !active;
  setText(byId("alarms-note"), `${format.count(active)} active${latest.length < active ? `, of which the newest ${latest.length}` : ""}`);
  fillTable(byId("alarm-rows"), latest.map(({ node, key, state, value, since }) => [
    { text: key || node, note: key && node }, { text: state, tone: "bad" }, { text: format.reading(value) }, { text: format.second(since) },
  ]));
}

/** @type {(pipeline: Pipeline) => void} */
export function showTags({ inputs }) {
  const machines = inputs.flatMap(({ name, tags }) => (tags ? [{ input: name, ...tags }] : []));
  byId("tags").hidden = !machines.length;
  const counts = qualities.map((quality) => ({ quality, n: format.total(machines.map(({ counts }) => counts[quality] ?? 0)) }));
  const all = machines.flatMap(({ input, latest }) => latest.map((tag) => ({ ...tag, input })));
  const parts = counts.filter(({ n }) => n).map(({ quality, n }) => `${format.count(n)} ${quality}`);
  if (all.length < format.total(counts.map(({ n }) => n))) parts.push(`${all.length} listed`);
  setText(byId("tags-note"), parts.join(" · ") || "None has been read yet.");

  const wanted = field("tag-filter").value.toLowerCase();
  const tags = all.filter(({ input, name }) => `${input} ${name}`.toLowerCase().includes(wanted));
  tags.sort((a, b) => qualities.indexOf(a.quality) - qualities.indexOf(b.quality));
  fillTable(byId("tag-rows"), tags.map(({ input, name, value, quality, trouble, time }) => [
    { text: name, note: machines.length > 1 ? input : "" },
    { text: format.reading(value) },
    { text: quality, tone: qualityTones[quality], note: trouble },
    { text: time ? format.second(time) : "" },
  ]));
}
