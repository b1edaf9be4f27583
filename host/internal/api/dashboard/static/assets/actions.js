// Runs what a button starts: once for each click, and visibly.
import { byId, setText } from "./dom.js";

/** @type {(button: Element) => boolean} */
export const isWaiting = (button) => button.getAttribute("aria-disabled") === "true";

/**
 * Unlike disabled, this leaves the focus on the button.
 * @type {(button: Element, waiting: boolean) => void}
 */
export const setWaiting = (button, waiting) => button.setAttribute("aria-disabled", String(waiting));

/**
 * Ignores the second half of a double click, which could undo the first, and clicks while the button waits.
 * @type {(button: HTMLElement, handle: () => void) => void}
 */
export function onClick(button, handle) {
  button.addEventListener("click", (event) => {
    if (event.detail <= 1 && !isWaiting(button)) handle();
  });
}

/**
 * Has a button wait, under another label, until the work is done.
 * @type {(button: Element, label: string, work: () => Promise<void>) => Promise<void>}
 */
export async function waitFor(button, label, work) {
  if (isWaiting(button)) return;
  const before = button.textContent ?? "";
  setWaiting(button, true);
  setText(button, label);
  try {
    await work();
  } finally {
    setWaiting(button, false);
    setText(button, before);
  }
}

/**
 * Opens a dialog, and reports whether the user chose its button with the value "yes".
 * @type {(id: string) => Promise<boolean>}
 */
export function ask(id) {
  const dialog = /** @type {HTMLDialogElement} */ (byId(id));
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true }));
}

/** @type {(question: string, verb: string) => Promise<boolean>} */
export function askToConfirm(question, verb) {
  setText(byId("question"), question);
  setText(byId("confirm-yes"), verb);
  return ask("confirm");
}
