// Types for Brume's scripts, which give an editor completion and checks. Keep this file beside a script, and write
// /** @type {import("./brume").Receive} */ above its receive.

/**
 * A record's fields. A whole number past 2^53 is a bigint, and a failed reading such as "NaN" is null.
 * A payload that is not an object is the field `value`.
 */
export type Fields = Record<string, any>;

/** Epoch milliseconds, or a Date. */
export type Time = number | Date;

/** What a result takes from its cause unless it is given here. */
export interface EmitOptions {
  key?: string | number | bigint;
  time?: Time;
  /** Metadata to add, in place of items with the same names. */
  meta?: Record<string, string | number | bigint>;
}

/** A script's link to Brume. State, timers and results belong to the current key. */
export interface Context<State = Fields, Params = Fields> {
  readonly key: string;
  /** The time of the record or the timer, in epoch milliseconds. */
  readonly time: number;
  /**
   * All that the script remembers about this key. It starts as `{}`, and outlives restarts and reloads. It can hold
   * plain objects, arrays, strings, numbers, bigints, booleans, null and Dates. Set it to `{}` to forget the key.
   */
  state: Partial<State>;
  /** The node's params, with the defaults of `export const params`. */
  readonly params: Readonly<Params>;

  /**
   * Sends a copy of a value as JSON, to the main port or a named one. An unchanged record goes byte for byte.
   * A port whose name is computed must be listed in `export const ports`.
   */
  emit(value: {} | null, port?: string | null, options?: EmitOptions): void;
  /** Has `timer` called once, when the clock gets to a time. It replaces the key's timer of that name. */
  setTimer(name: string, time: Time, clock?: "event" | "wall"): void;
  clearTimer(name: string): void;

  /** The entry of the node's `from` by which the record came. A timer has none. */
  readonly source: string | undefined;
  /** The wall clock when the input read the record, in epoch milliseconds. A timer has none. */
  readonly arrival: number | undefined;
  /** The record's metadata, such as `mqtt_topic`. */
  readonly meta: Record<string, string | null>;
  /** The wall clock in epoch milliseconds. Unlike `Date.now()`, it follows the clock of a test. */
  readonly now: number;
  /** How far event time has come, if that is known. A record before it is late. */
  readonly watermark: number | undefined;
  /** Whether timers are firing because the input has ended for good. One that is set now never fires. */
  readonly ending: boolean;
}

/** Handles a record. An exception sends it to the port `errors`, and what was done before that stays done. */
export type Receive<State = Fields, Params = Fields> = (record: Fields, ctx: Context<State, Params>) => void;

/** Handles a timer that is due. */
export type Timer<State = Fields, Params = Fields> = (name: string, ctx: Context<State, Params>) => void;
