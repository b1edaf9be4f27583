// Shows JSON from its text. Parsing it would round integers beyond 2^53.
import { html } from "./dom.js";

const maxTokens = 4000;

/** @type {(text: string) => string[]} */
export const tokenize = (text) => text.match(/"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\],:]|[^\s"{}[\],:]+/g) ?? [];

/** @type {(token: string) => boolean} */
const opens = (token) => token === "{" || token === "[";

/** @type {(token: string) => boolean} */
const closes = (token) => token === "}" || token === "]";

/**
 * The tokens of one member of an object, or none if it is absent.
 * @type {(tokens: string[], name: string) => string[]}
 */
export function member(tokens, name) {
  let depth = 0;
  let start = 0;
  for (const [i, token] of tokens.entries()) {
    if (depth === 1 && start && (token === "," || token === "}")) return tokens.slice(start, i);
    if (depth === 1 && token === ":" && tokens[i - 1] === `"${name}"`) start = i + 1;
    depth += Number(opens(token)) - Number(closes(token));
  }
  return [];
}

/**
 * Undoes the escapes that only make a string hard to read, such as those of < and >.
 * @type {(token: string) => string}
 */
const readable = (token) => token.replace(/\\(?:u00(26|3c|3e)|.)/g, (all, hex) => (hex ? String.fromCharCode(parseInt(hex, 16)) : all));

/**
 * Colours a value, on one line or indented.
 * @type {(tokens: string[], indent: boolean) => DocumentFragment}
 */
export function highlight(tokens, indent) {
  const out = new DocumentFragment();
  let depth = 0;
  /** @type {(otherwise: string) => string} */
  const newLine = (otherwise) => (indent ? `\n${"  ".repeat(depth)}` : otherwise);
  tokens.slice(0, maxTokens).forEach((token, i) => {
    if (opens(token)) {
      depth++;
      out.append(token + (closes(tokens[i + 1]) ? "" : newLine("")));
    } else if (closes(token)) {
      depth--;
      out.append((opens(tokens[i - 1]) ? "" : newLine("")) + token);
    } else if (token === ",") out.append(`,${newLine(" ")}`);
    else if (token === ":") out.append(": ");
    else if (tokens[i + 1] === ":") out.append(readable(token));
    else out.append(html("span", token[0] === '"' ? "string" : "literal", readable(token)));
  });
  if (tokens.length > maxTokens) out.append(" … the rest is left out");
  out.normalize();
  return out;
}
