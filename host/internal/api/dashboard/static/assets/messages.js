// Shows what came of a user's action, for as long as that is true.
/** @import {Pipeline} from "./types.js" */
import { Refusal, explain } from "./api.js";
import { byId, setText } from "./dom.js";

const newsForMS = 15_000;

/**
 * @typedef {(pipeline: Pipeline) => boolean} Condition
 * @typedef {{holds: Condition, saidAt: number, first?: Pipeline}} Message first is the first answer after it.
 */

/** @type {Map<string, Message>} By the id of the element. */
const messages = new Map();

/**
 * Shows a text until its condition fails, or the pipeline is reloaded, restarted, paused or resumed.
 * @type {(id: string, text: string, holds?: Condition) => void}
 */
export function say(id, text, holds = () => true) {
  setText(byId(id), text);
  byId(id).className = "note";
  messages.set(id, { holds, saidAt: performance.now() });
}

/**
 * Says what has been done, for a short while.
 * @type {(id: string, text: string) => void}
 */
export function sayDone(id, text) {
  const until = performance.now() + newsForMS;
  say(id, text, () => performance.now() < until);
}

/**
 * Says why a call has failed. That the host did not answer is true only until it does.
 * @type {(id: string, error: unknown) => void}
 */
export function sayFailed(id, error) {
  say(id, explain(error), () => error instanceof Refusal);
  byId(id).className = "problem";
}

/** @type {(...ids: string[]) => void} */
export function unsay(...ids) {
  for (const id of ids) {
    setText(byId(id), "");
    messages.delete(id);
  }
}

/** @type {() => void} */
export const unsayAll = () => unsay(...messages.keys());

/**
 * Removes the messages that an answer has outdated. askedAt is when it was asked for, by performance.now.
 * @type {(pipeline: Pipeline, askedAt: number) => void}
 */
export function reviewMessages(pipeline, askedAt) {
  for (const [id, message] of messages) {
    if (askedAt < message.saidAt) continue;
    const first = (message.first ??= pipeline);
    if (pipeline.uptime_ns < first.uptime_ns || pipeline.state !== first.state || !message.holds(pipeline)) unsay(id);
  }
}
