// Keeps and draws one series, with a line for each key.
import { areTimes, numberAxis, timeAxis } from "./axis.js";
import { html, setRows, setText, svg } from "./dom.js";
import * as format from "./format.js";

/** @typedef {{x: number, y: number, last?: boolean}} Point With last, what followed it was not seen. */

const maxKeys = 6;
const maxPoints = 600;
const height = 168;
const [top, bottom] = [8, height - 24];
const plain = new Intl.NumberFormat("en", { maximumSignificantDigits: 4, maximumFractionDigits: 0, roundingPriority: "morePrecision" });

/** @type {(n: number) => string} A float does not know every digit of a large number, so those are not all shown. */
const value = (n) => (Math.abs(n) < 1e15 ? plain.format(n) : n.toExponential(5));

/** @type {(points: Point[], axis: "x" | "y") => [number, number]} */
const extent = (points, axis) => [Math.min(...points.map((p) => p[axis])), Math.max(...points.map((p) => p[axis]))];

export class Chart {
  /** @type {Map<string, Point[]>} */
  #lines = new Map();
  /** @type {number | undefined} Where the pointer is, in pixels from the left. */
  #pointer;
  #crowded = false;
  #canvas = svg("svg", { height, role: "img" });
  #when = html("span", "note");
  #legend = html("ul", "legend");

  /** @param {string} series @param {string} node */
  constructor(series, node) {
    const title = html("strong", "", series);
    title.title = `From ${node}`;
    this.element = html("figure", "chart", html("figcaption", "", title, this.#when), this.#canvas, this.#legend);
    this.#canvas.setAttribute("aria-label", `Plot of ${series}. Its latest values follow.`);
    this.#canvas.addEventListener("pointermove", (event) => this.#point(event.clientX - this.#canvas.getBoundingClientRect().left));
    this.#canvas.addEventListener("pointerleave", () => this.#point(undefined));
  }

  /** @param {string} key @param {Point} point @returns {void} */
  add(key, point) {
    if (!this.#lines.has(key) && this.#lines.size < maxKeys) this.#lines.set(key, []);
    const line = this.#lines.get(key);
    if (!line) this.#crowded = true;
    else if (line.push(point) > maxPoints) line.shift();
  }

  /**
   * Leaves a gap after the points so far.
   * @returns {void}
   */
  interrupt() {
    for (const line of this.#lines.values()) line[line.length - 1].last = true;
  }

  /** @param {number | undefined} pointer @returns {void} */
  #point(pointer) {
    this.#pointer = pointer;
    this.draw();
  }

  /** @returns {void} */
  draw() {
    const lines = [...this.#lines].sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }));
    const all = lines.flatMap(([, points]) => points);
    const ys = numberAxis(...extent(all, "y"), 4);
    const left = 12 + 6.6 * Math.max(...ys.ticks.map((tick) => tick.label.length));
    const right = this.element.clientWidth - 6;
    const span = extent(all, "x");
    const timed = areTimes(...span);
    const xs = (timed ? timeAxis : numberAxis)(...span, Math.max(2, (right - left) / 70));
    /** @type {(x: number) => number} */
    const px = (x) => left + ((x - xs.low) / (xs.high - xs.low)) * (right - left);
    /** @type {(y: number) => number} */
    const py = (y) => bottom - ((y - ys.low) / (ys.high - ys.low)) * (bottom - top);
    /** @type {(point: Point) => string} */
    const at = ({ x, y }) => `${px(x).toFixed(1)} ${py(y).toFixed(1)}`;

    const pointer = this.#pointer;
    const marked = lines.map(([, points]) =>
      points.reduce((best, p) => (pointer === undefined || Math.abs(px(p.x) - pointer) < Math.abs(px(best.x) - pointer) ? p : best)));
    this.#canvas.replaceChildren(
      ...ys.ticks.flatMap(({ at, label }) => [
        svg("path", { class: "grid", d: `M${left} ${Math.round(py(at)) + 0.5}H${right}` }),
        svg("text", { x: left - 8, y: py(at) + 4, "text-anchor": "end" }, label),
      ]),
      ...xs.ticks.filter(({ at, label }) => px(at) + 3.3 * label.length < right + 6)
        .map(({ at, label }) => svg("text", { x: px(at), y: height - 5, "text-anchor": "middle" }, label)),
      ...lines.map(([, points], i) => {
        // Where x is no time and goes back and forth, joining the points would only make a scribble.
        const joined = timed || points.every((p, j) => j === 0 || p.x >= points[j - 1].x);
        const d = [...points].sort((a, b) => a.x - b.x)
          .map((p, j, sorted) => (joined && j > 0 && !sorted[j - 1].last ? `L${at(p)}` : `M${at(p)}h0`)).join("");
        return svg("path", { class: `${joined ? "line" : "dots"} hue${i}`, d });
      }),
      ...marked.map((p, i) => svg("circle", { class: `hue${i}`, cx: px(p.x), cy: py(p.y), r: 3.5 })),
    );

    setRows(this.#legend, lines.map(([key], i) => [key, value(marked[i].y)]), () =>
      html("li", `hue${this.#legend.children.length}`, html("span"), html("b")));
    const x = Math.max(...marked.map((p) => p.x));
    const when = timed ? format.clock(x).slice(0, pointer === undefined ? -4 : undefined) : `x = ${value(x)}`;
    setText(this.#when, (this.#crowded ? `first ${maxKeys} keys · ` : "") + when);
  }
}
