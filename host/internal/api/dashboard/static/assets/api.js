// Calls the host. Paths are relative, so that the page works behind a proxy's prefix.
/** @import {ErrorBody, Mesh, Release, Sample} from "./types.js" */

const tokenItem = "brume-token";
const patienceMS = 10_000;
// A change waits for a batch, a commit or a compiler, which can take long on a small box. This is the host's own limit.
const changePatienceMS = 600_000;
const retryMS = 2000;

let answeredAt = 0;

/** @type {() => string} A time just after the latest answer, by the host's clock, which it gives in whole seconds. */
export const afterLastAnswer = () => new Date(answeredAt + 1000).toISOString();

/** An answer that is not a success. */
export class Refusal extends Error {
  /** @param {number} status @param {ErrorBody} body */
  constructor(status, body) {
    super(body.error ?? `The host answered with status ${status}.`);
    this.status = status;
    this.body = body;
  }
}

/** @type {() => boolean} */
export const hasToken = () => sessionStorage.getItem(tokenItem) !== null;

/** @type {(token: string) => void} */
export const keepToken = (token) => sessionStorage.setItem(tokenItem, token);

/** @type {() => void} */
export const forgetToken = () => sessionStorage.removeItem(tokenItem);

/** @type {(error: unknown) => string} */
export const explain = (error) => (error instanceof Refusal ? error.message : "The host did not answer.");

/** @type {(path: string[]) => string} */
const address = (path) => ["v1", "pipelines", ...path.map(encodeURIComponent)].join("/");

/** @type {(url: string, init: RequestInit) => Promise<Response>} */
async function request(url, init) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem(tokenItem)}`, "Content-Type": "application/json" };
  const response = await fetch(url, { ...init, headers, cache: "no-store", redirect: "error" });
  answeredAt = Date.parse(response.headers.get("Date") ?? "") || Date.now();
  if (response.ok) return response;
  throw new Refusal(response.status, (await response.json().catch(() => null)) ?? {});
}

/**
 * Calls a route under /v1/pipelines.
 * @type {(method: string, path: string[], body?: object) => Promise<Response>}
 */
export function call(method, path, body) {
  const signal = AbortSignal.timeout(method === "GET" ? patienceMS : changePatienceMS);
  return request(address(path), { method, signal, body: body && JSON.stringify(body) });
}

/**
 * Parses JSON. An integer that a float would round stays the text that it was, in browsers that can tell.
 * @type {(text: string) => any}
 */
export const parse = (text) => JSON.parse(text, (_, value, /** @type {{source?: string}} */ context = {}) =>
  (Number.isInteger(value) && !Number.isSafeInteger(value) && /^-?\d+$/.test(context.source ?? "") ? context.source : value));

/**
 * Gets and parses the answer of a route under /v1/pipelines.
 * @type {(path: string[], query: Record<string, string>) => Promise<any>}
 */
export async function read(path, query) {
  const response = await request(`${address(path)}?${new URLSearchParams(query)}`, { signal: AbortSignal.timeout(patienceMS) });
  return parse(await response.text());
}

/**
 * Asks a host that runs no pipeline whether it waits for a release.
 * @type {() => Promise<Release | undefined>}
 */
export const awaitedRelease = () =>
  request("v1/release", { signal: AbortSignal.timeout(patienceMS) }).then((response) => response.json(), () => undefined);

/**
 * Asks for the mesh, if an earlier answer came from a host that has one.
 * @type {(earlier: Response) => Promise<Mesh | undefined>}
 */
export async function meshOf(earlier) {
  if (!earlier.headers.has("Brume-Mesh")) return undefined;
  return (await request("v1/mesh", { signal: AbortSignal.timeout(patienceMS) })).json();
}

/**
 * Follows a node's records, also across restarts of the host, until the returned function is called.
 * @param {string} pipeline
 * @param {string} node
 * @param {number} rate The most records a second.
 * @param {(sample: Sample, line: string) => void} receive
 * @param {(trouble: string) => void} report Gets "" when the tap is open.
 * @returns {() => void}
 */
export function tap(pipeline, node, rate, receive, report) {
  const stop = new AbortController();
  const { signal } = stop;
  (async () => {
    while (!signal.aborted) {
      try {
        const response = await request(`${address([pipeline, "nodes", node, "tap"])}?rate=${rate}`, { signal });
        report("");
        await eachLine(response, (line) => signal.aborted || receive(JSON.parse(line), line));
      } catch (error) {
        if (!signal.aborted) report(explain(error));
      }
      await new Promise((resolve) => setTimeout(resolve, retryMS));
    }
  })();
  return () => stop.abort();
}

/** @type {(response: Response, visit: (line: string) => void) => Promise<void>} */
async function eachLine(response, visit) {
  if (!response.body) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines) if (line) visit(line);
  }
}
