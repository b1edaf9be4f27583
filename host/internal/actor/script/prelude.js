// The part of a script's surroundings that is written in JavaScript. The host calls what it exports.

// @ts-ignore: the interpreter has this module.
import { close as callHost } from "brume:host";

/** @typedef {Record<string | symbol, any>} Fields */
/** @typedef {{ receive: Function, timer?: Function, ports?: unknown, params?: unknown }} Script */

// What the host can be asked for, as in requests.go.
const [EMIT, SET_TIMER, CLEAR_TIMER, ABOUT, READ, LEARN, LOG, WATCH] = Array(8).keys();

/** Holds the arguments of a request, and then in a its answer. @type {Fields} */
export const mailbox = { a: undefined, b: undefined, c: undefined };

/** @type {(request: number, a?: unknown, b?: unknown, c?: unknown) => any} */
function host(request, a, b, c) {
  mailbox.a = a;
  mailbox.b = b;
  mailbox.c = c;
  if (callHost(request) !== 0) throw new Error(mailbox.a);
  return mailbox.a;
}

export const objectPrototype = Object.prototype;
export const toBigInt = BigInt;

/** Names an object's class, for messages. @param {object} object */
export const classOf = (object) => (typeof object === "function" ? "function" : object.constructor?.name || "object");

// Records.
//
// A partial record has only the fields that the script is known to read, with undefined for those that are missing.
// The script sees it through a Proxy, which completes it before any use that could tell the difference.

/** The name under which a partial record has its place in the batch. */
export const PLACE = Symbol("place");

/** @param {Fields} partial */
function complete(partial) {
  if (!Object.hasOwn(partial, PLACE)) return partial;
  const whole = host(READ, partial[PLACE]);
  delete partial[PLACE];
  for (const name of Object.keys(partial)) {
    if (partial[name] !== undefined) whole[name] = partial[name]; // The script may have changed a nested object.
    delete partial[name];
  }
  Object.setPrototypeOf(partial, null); // Assigning __proto__ then defines it, like any other name.
  return Object.setPrototypeOf(Object.assign(partial, whole), Object.prototype);
}

/** The prototype of partial records, which a read of any other field reaches. */
export const partialPrototype = new Proxy(Object.prototype, {
  get(_, name, record) {
    if (typeof name === "symbol") return undefined;
    host(LEARN, name);
    Reflect.has(record, ""); // This completes it.
    return record[name];
  },
});

/** @type {ProxyHandler<Fields>} */
export const asWhole = Object.setPrototypeOf(
  {
    /** @type {(partial: Fields, name: string) => boolean} */
    has: (partial, name) => (Object.hasOwn(partial, name) && partial[name] !== undefined) || name in complete(partial),
    /** @type {(partial: Fields, name: string, value: unknown) => boolean} */
    set: (partial, name, value) => Reflect.set(complete(partial), name, value),
  },
  null,
);
for (const trap of /** @type {const} */ ([
  "defineProperty",
  "deleteProperty",
  "getOwnPropertyDescriptor",
  "getPrototypeOf",
  "ownKeys",
  "preventExtensions",
  "setPrototypeOf",
])) {
  const forward = /** @type {Function} */ (Reflect[trap]);
  asWhole[trap] = (/** @type {Fields} */ partial, /** @type {any[]} */ ...rest) => forward(complete(partial), ...rest);
}

// The context.

/** Regular expressions that remember where they stopped. @type {RegExp[]} */
export const resumable = [];

export function rewind() {
  for (const expression of resumable) expression.lastIndex = 0;
}

/** The host sets the first three properties before it calls a handler. @type {Fields} */
export const ctx = {
  key: "",
  time: 0,
  state: {},
  params: {},
  /** @type {(value: unknown, port?: string, options?: object) => void} */
  emit: (value, port, options) => host(EMIT, value, port, options),
  /** @type {(name: string, time: number, clock?: string) => void} */
  setTimer: (name, time, clock) => host(SET_TIMER, name, time, clock),
  /** @type {(name: string) => void} */
  clearTimer: (name) => host(CLEAR_TIMER, name),
};
for (const name of ["source", "arrival", "meta", "now", "watermark", "ending"]) {
  Object.defineProperty(ctx, name, { get: () => host(ABOUT, name), enumerable: true });
}

// The log.

/** @param {unknown} value */
function show(value) {
  if (typeof value !== "object" || value === null || value instanceof Error) return String(value);
  try {
    return JSON.stringify(value, (_, member) => (typeof member === "bigint" ? `${member}n` : member));
  } catch {
    return String(value);
  }
}

/** @type {(level: number) => (...values: unknown[]) => void} */
const logAt = (level) => (...values) => host(LOG, level, values.map(show).join(" "));

const globals = /** @type {Fields} */ (globalThis);
globals.console = { debug: logAt(0), log: logAt(1), info: logAt(1), warn: logAt(2), error: logAt(3) };
// Nothing runs between two handlers, so these would never call back.
for (const name of ["Promise", "queueMicrotask", "FinalizationRegistry"]) delete globals[name];

// Globals.
//
// An instance serves many keys and may be replaced at any time, so what a script remembers outside ctx.state would
// give results that depend on chance. Once the script has loaded, all that it can reach is made constant.

/** The language's own objects, and all that has been frozen. @type {Set<unknown>} */
const settled = new Set([ctx, ...Object.values(globals.console)]);
const builtIn = Reflect.ownKeys(globals).flatMap((name) => [globals[name], globals[name]?.prototype]);
for (const object of builtIn) settled.add(object);

const changesCollection = ["set", "add", "delete", "clear", "getOrInsert", "getOrInsertComputed"];

/** The methods that change an object even when it is frozen. @type {[Function, string[]][]} */
const mutators = [
  [Map, changesCollection],
  [Set, changesCollection],
  [WeakMap, changesCollection],
  [WeakSet, changesCollection],
  [Date, Object.getOwnPropertyNames(Date.prototype).filter((name) => name.startsWith("set"))],
  [globals.Iterator, ["next"]],
];

function refuseChange() {
  throw new TypeError("the object is read-only");
}

/** Freezes all that can be reached from some values. The host watches what cannot be frozen. @param {any[]} todo */
function freeze(todo) {
  const prototypes = new Set();
  while (todo.length > 0) {
    const object = todo.pop();
    if (Object(object) !== object || settled.has(object)) continue;
    settled.add(object);
    todo.push(Object.getPrototypeOf(object), ...host(WATCH, object));
    prototypes.add(Object.getPrototypeOf(object)).add(typeof object === "function" && object.prototype);
    if (ArrayBuffer.isView(object)) {
      todo.push(Object.preventExtensions(object).buffer);
      continue;
    }
    if (object instanceof RegExp) {
      if (object.global || object.sticky) resumable.push(object);
      Object.seal(object);
      continue;
    }
    for (const name of Reflect.ownKeys(object)) {
      const { value, get, set } = Object.getOwnPropertyDescriptor(object, name) ?? {};
      todo.push(value, get, set);
    }
    for (const [type, names] of mutators) {
      if (prototypes.has(object) || !(object instanceof type)) continue;
      if (object instanceof Map || object instanceof Set) object.forEach((value, key) => todo.push(value, key));
      for (const name of names) if (name in object) Reflect.defineProperty(object, name, { value: refuseChange });
    }
    Object.freeze(object);
  }
}

// Set-up.

/** @param {unknown} value */
function typeOf(value) {
  if (typeof value === "number" || typeof value === "bigint") return "float";
  if (typeof value === "boolean") return "bool";
  if (Array.isArray(value)) return "list";
  return typeof value === "string" || value instanceof Date ? "text" : "table";
}

/**
 * Reads text as the type of a param's default, since a value from the environment is always text.
 * @type {(value: unknown, type: string) => unknown}
 */
function convert(value, type) {
  if (typeof value !== "string") return value;
  if (type === "bool" && /^(true|false)$/.test(value)) return value === "true";
  if (type !== "float" || value.trim() === "" || !Number.isFinite(Number(value))) return value;
  return /^[-+]?\d+$/.test(value) && !Number.isSafeInteger(Number(value)) ? BigInt(value) : Number(value);
}

/** Replaces each string with the interpreter's own copy, which is faster as a name. @type {(value: any) => any} */
function intern(value) {
  if (typeof value === "string") return Object.keys({ [value]: 0 })[0];
  if (Object(value) === value) for (const name of Object.keys(value)) value[name] = intern(value[name]);
  return value;
}

/**
 * Takes the script's exports and the node's params, and returns its part of the actor's description.
 * @type {(exports: Script, given: Fields) => object}
 */
export function start(exports, given) {
  const { receive, timer, ports = [], params: defaults } = exports;
  if (typeof receive !== "function") throw "it has no handler; write export function receive(record, ctx) { ... }";
  if (timer !== undefined && typeof timer !== "function") throw "its export timer must be a function";
  if (!Array.isArray(ports) || ports.some((port) => typeof port !== "string")) {
    throw 'its export ports must be a list of names, such as ["high", "low"]';
  }
  if (defaults !== undefined && typeOf(defaults) !== "table") {
    throw "its export params must be an object of defaults, such as { limit: 80 }";
  }

  intern(given);
  const params = [];
  const problems = [];
  /** @type {Fields} */
  const wanted = { float: "a number", bool: "true or false", list: "a list", text: "text", table: "a table" };
  for (const [name, fallback] of Object.entries(defaults ?? given)) {
    const type = typeOf(fallback ?? given[name] ?? "");
    given[name] = Object.hasOwn(given, name) ? convert(given[name], type) : fallback;
    if (typeOf(given[name] ?? "") !== type) problems.push({ param: name, message: `must be ${wanted[type]}` });
    params.push({ name, type, default: defaults && fallback });
  }

  ctx.params = given;
  for (const name of ["params", "emit", "setTimer", "clearTimer"]) {
    Object.defineProperty(ctx, name, { writable: false });
  }
  Object.seal(ctx);
  freeze([given, ...Object.values(exports), ...Object.values(globals)]);
  // Freezing a built-in prototype would keep objects from having a property of their own with one of its names.
  for (const object of builtIn) Object.preventExtensions(object);
  Object.freeze(globals);
  settled.clear();
  return { ports, params, problems, event_timers: timer !== undefined };
}
