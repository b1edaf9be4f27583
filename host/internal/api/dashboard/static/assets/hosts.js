// Shows which host has which partitions, where a pipeline keeps its state in Kafka.
/** @import {Partition, Pipeline} from "./types.js" */
import { byId, hostLink, html, setText } from "./dom.js";
import { counted } from "./format.js";

let shown = "";

/** @type {(pipeline: Pipeline) => void} */
export function showHosts({ name, partitions }) {
  byId("hosts").hidden = byId("share").hidden = !partitions;
  const next = JSON.stringify([name, partitions]);
  if (!partitions || next === shown) return;
  shown = next;

  /** @type {(has: (partition: Partition) => boolean) => string} */
  const numbers = (has) => partitions.flatMap((partition, i) => (has(partition) ? [i] : [])).join(", ") || "none";
  const here = partitions.filter((partition) => partition.here).length;
  setText(byId("share"), `This host runs ${here} of ${counted(partitions.length, "partition")}, and this page is about those alone.`);
  const hosts = [...new Set(partitions.flatMap(({ owner, standbys }) => [owner, ...standbys]))].sort();
  byId("host-rows").replaceChildren(...hosts.map((host) => {
    const owned = partitions.find(({ owner }) => owner === host);
    const heading = !host ? [html("span", "warn", "Changing hands")] : owned?.here ? [host, html("span", "note", " this host")] : [hostLink(host, owned?.url, name)];
    return html("tr", "", html("th", "", ...heading), html("td", "", numbers(({ owner }) => owner === host)), html("td", "", numbers(({ standbys }) => standbys.includes(host))));
  }));
}
