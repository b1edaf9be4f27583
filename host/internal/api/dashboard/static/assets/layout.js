// Places an acyclic graph in layers: left to right where that fits, else top to bottom.
/** @import {Edge} from "./nodes.js" */

/**
 * @typedef {{x: number, y: number}} Point
 * @typedef {{path: string, label: Point}} Route
 * @typedef {{width: number, height: number, box: Point, corners: Map<string, Point>, routes: Route[]}} Layout
 * @typedef {{name?: string, layer: number, before: Slot[], across: number}} Slot
 *   A node or, with no name, the room for an edge to pass through a layer.
 */

const [minWidth, maxWidth] = [124, 184];
// Three boxes of this width fit side by side on a phone.
const minWidthUpright = 92;
const minGap = 68;
const laneWidth = 10;

/** @type {(n: number, least: number, most: number) => number} */
const clamp = (n, least, most) => Math.max(least, Math.min(n, most));

/** @type {(numbers: number[]) => number} */
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

/**
 * Puts each node one layer after its last source, and each edge through a slot in every layer that it crosses.
 * @type {(names: string[], edges: Edge[]) => {layers: Slot[][], chains: Slot[][]}}
 */
function layer(names, edges) {
  /** @type {Slot[][]} */
  const layers = [];
  /** @type {Slot[][]} */
  const chains = [];
  /** @type {Map<string, Slot>} */
  const placed = new Map();
  /** @type {(layer: number, before: Slot[], name?: string) => Slot} */
  const add = (layer, before, name) => {
    const slot = { name, layer, before, across: 0 };
    (layers[layer] ??= []).push(slot);
    return slot;
  };
  /** @type {(name: string) => Slot} */
  const place = (name) => {
    const known = placed.get(name);
    if (known) return known;
    const incoming = edges.filter((edge) => edge.to === name);
    const slot = add(Math.max(0, ...incoming.map((edge) => place(edge.from).layer + 1)), [], name);
    for (const edge of incoming) {
      let last = place(edge.from);
      const chain = [last];
      while (last.layer < slot.layer - 1) chain.push((last = add(last.layer + 1, [last])));
      slot.before.push(last);
      chains[edges.indexOf(edge)] = [...chain, slot];
    }
    placed.set(name, slot);
    return slot;
  };
  names.forEach(place);
  return { layers, chains };
}

/**
 * Moves each slot as near to its sources as there is room, which keeps edges straight and seldom crossed.
 * @type {(layers: Slot[][], size: (slot: Slot) => number, gap: number) => number} Returns the breadth.
 */
function spread(layers, size, gap) {
  /** @type {(slots: Slot[]) => number} */
  const needs = (slots) => sum(slots.map((slot) => size(slot) + gap));
  const breadth = Math.max(...layers.map(needs)) - gap;
  /** @type {(slot: Slot) => number} */
  const wish = (slot) => (slot.before.length ? sum(slot.before.map((s) => s.across)) / slot.before.length : breadth / 2);
  for (const slots of layers) {
    slots.sort((a, b) => wish(a) - wish(b));
    let free = 0;
    slots.forEach((slot, i) => {
      const rest = slots.slice(i);
      const siblings = rest.filter((other) => wish(other) === wish(slot));
      const start = clamp(wish(slot) - (needs(siblings) - gap) / 2, free, breadth + gap - needs(rest));
      slot.across = start + size(slot) / 2;
      free = start + size(slot) + gap;
    });
  }
  return breadth;
}

/**
 * Gives each edge the first of its spots that is clear of other labels, or else the clearest. Those with least choice go first.
 * @type {(edges: {path: string, spots: Point[]}[]) => Route[]}
 */
function label(edges) {
  /** @type {Point[]} */
  const taken = [];
  /** @type {(spot: Point) => number} */
  const clearance = ({ x, y }) => Math.min(1, ...taken.map((other) => Math.max(Math.abs(other.x - x) / 48, Math.abs(other.y - y) / 26)));
  /** @type {Route[]} */
  const routes = [];
  for (const [i, { path, spots }] of [...edges.entries()].sort(([, a], [, b]) => a.spots.length - b.spots.length)) {
    routes[i] = { path, label: spots.reduce((best, spot) => (clearance(spot) > clearance(best) ? spot : best)) };
    taken.push(routes[i].label);
  }
  return routes;
}

/** @type {(names: string[], edges: Edge[], room: number, boxHeight: number) => Layout} */
export function layOut(names, edges, room, boxHeight) {
  const { layers, chains } = layer(names, edges);
  const n = layers.length;
  // On a desktop, scrolling a long graph sideways is better than a column that fills the screen.
  const wide = room >= 1000 || n * minWidth + (n - 1) * minGap <= room;
  const gap = wide ? 18 : 10;
  /** @type {(slots: Slot[]) => number} */
  const share = (slots) => {
    const nodes = slots.filter((slot) => slot.name).length;
    return (room - (slots.length - 1) * gap - (slots.length - nodes) * laneWidth) / nodes;
  };
  const width = wide ? clamp((room - (n - 1) * 92) / n, minWidth, maxWidth) : clamp(Math.min(...layers.map(share)), minWidthUpright, maxWidth);
  const [length, thickness] = wide ? [width, boxHeight] : [boxHeight, width];
  const step = length + (wide ? clamp((room - n * width) / (n - 1), minGap, 180) : edges.length > names.length + 1 ? 84 : 50);
  const breadth = spread(layers, (slot) => (slot.name ? thickness : laneWidth), gap);

  /** @type {(along: number, across: number) => Point} */
  const point = (along, across) => (wide ? { x: along, y: across } : { x: across, y: along });
  /** @type {(along: number, across: number) => string} */
  const at = (along, across) => (wide ? `${along} ${across}` : `${across} ${along}`);
  /** @type {(chain: Slot[], index: number) => {path: string, spots: Point[]}} */
  const route = (chain, index) => {
    // Edges between the same two nodes, from different ports, run side by side.
    const twins = edges.filter((edge) => edge.from === edges[index].from && edge.to === edges[index].to);
    const shift = chain.length > 2 ? 0 : ((twins.indexOf(edges[index]) - (twins.length - 1) / 2) * thickness) / twins.length;
    /** @type {Point[]} */
    const spots = [];
    const curves = chain.slice(1).map((to, i) => {
      const [a, b] = [chain[i].across + shift, to.across + shift];
      const [start, end] = [chain[i].layer * step + length, to.layer * step];
      if (!to.name) spots.push(point(end + length / 2, b));
      for (const t of [0.5, 0.7, 0.3]) {
        spots.push(point(start + (end - start) * t * (1.5 - 1.5 * t + t * t), a + (b - a) * t * t * (3 - 2 * t)));
      }
      return `${at(start, a)}C${at((start + end) / 2, a)} ${at((start + end) / 2, b)} ${at(end, b)}`;
    });
    return { path: `M${curves.join("L")}`, spots };
  };

  const corners = new Map();
  for (const slot of layers.flat()) {
    if (slot.name) corners.set(slot.name, point(slot.layer * step, slot.across - thickness / 2));
  }
  const size = point((n - 1) * step + length, breadth);
  return { width: size.x, height: size.y, box: { x: width, y: boxHeight }, corners, routes: label(chains.map(route)) };
}
