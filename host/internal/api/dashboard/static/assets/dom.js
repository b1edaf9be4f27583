// Builds and updates elements. Strings only ever become text nodes.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} [className]
 * @param {...(Node | string)} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function html(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {...(Node | string)} children
 * @returns {SVGElement}
 */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/** @type {(id: string) => HTMLElement} */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {(id: string) => HTMLInputElement} */
export const field = (id) => /** @type {HTMLInputElement} */ (byId(id));

/**
 * Leaves text that is right alone, so that it stays selected and is not read aloud again.
 * @type {(element: Element, text: string) => void}
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/**
 * Gives parent a child for each row, whose own children hold the row's texts.
 * @type {(parent: Element, rows: string[][], newRow: () => Element) => void}
 */
export function setRows(parent, rows, newRow) {
  while (parent.children.length > rows.length) parent.lastElementChild?.remove();
  while (parent.children.length < rows.length) parent.append(newRow());
  rows.forEach((row, i) => row.forEach((text, j) => setText(parent.children[i].children[j], text)));
}

/** @type {(id: string, handle: () => void) => void} */
export function onSubmit(id, handle) {
  byId(id).addEventListener("submit", (event) => {
    event.preventDefault();
    handle();
  });
}

/**
 * Calls handle when the user has stopped typing in an element, or in any of its fields.
 * @type {(element: HTMLElement, handle: () => void) => void}
 */
export function onTyping(element, handle) {
  let timer = 0;
  element.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(handle, 200);
  });
}

/**
 * Links to a pipeline on another host's dashboard. Without a web address it is plain text.
 * @type {(text: string, url: string | undefined, pipeline: string) => HTMLElement | string}
 */
export function hostLink(text, url, pipeline) {
  if (!url || !/^https?:\/\//.test(url)) return text;
  return Object.assign(html("a", "", text), { href: `${url}/#${encodeURIComponent(pipeline)}` });
}
