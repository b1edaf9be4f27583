// Fills a table's rows in place, so that selected text stays selected.
import { html, setText } from "./dom.js";

/** @typedef {{text: string, tone?: "good" | "warn" | "bad" | "owner", note?: string}} Cell */

/**
 * A row's first cell is its heading. In a thead, all are.
 * @type {(section: HTMLElement, rows: Cell[][]) => void}
 */
export function fillTable(section, rows) {
  while (section.children.length > rows.length) section.lastElementChild?.remove();
  rows.forEach((cells, i) => {
    const row = section.children[i] ?? section.appendChild(html("tr"));
    while (row.children.length > cells.length) row.lastElementChild?.remove();
    cells.forEach(({ text, tone, note }, j) => {
      const tag = j === 0 || section.tagName === "THEAD" ? "th" : "td";
      const cell = row.children[j] ?? row.appendChild(html(tag, "", html("span"), html("span", "note")));
      setText(cell.children[0], text);
      setText(cell.children[1], note ? ` ${note}` : "");
      cell.children[0].className = tone ?? "";
    });
  });
}
