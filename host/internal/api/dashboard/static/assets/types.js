// The API's bodies, as far as the page reads them. Package client describes each field.

/**
 * @typedef {{count: number, min: number, avg: number, max: number, p50: number, p99: number}} Latency
 * @typedef {{total: number, rate: number}} Flow
 * @typedef {{time: string, lag_ns: number}} Watermark
 * @typedef {{level: "error" | "warning", node?: string, brief: string, text: string}} Problem
 * @typedef {{name: string, value: unknown, time?: string, quality: string, trouble?: string}} Tag
 * @typedef {{key: string, state: string, since: string, value?: unknown}} Alarm
 * @typedef {{name: string, component: string, connected: boolean, trouble?: string, in: Flow, errors: Flow,
 *   repeats: number, finished?: boolean, idle_ns: number, lag?: number, watermark?: Watermark,
 *   counters?: Record<string, number>, tags?: {counts: Record<string, number>, latest: Tag[]}}} Input
 * @typedef {{name: string, from: string[], kind: string, actor?: string, ports: string[] | null, sha256?: string,
 *   swapped?: boolean, candidate?: string, parallelism: number, auto?: boolean, pinned?: boolean, busy: number,
 *   load: number, per_record_ns: number, cut: number, alarms?: {active: number, latest: Alarm[]}, in: Flow, out: Flow,
 *   errors: Flow, late: Flow, counters?: Record<string, number>, state_keys: number, state_bytes: number,
 *   watermark?: Watermark, latency_ns: Latency, stretches_ns: Record<"splitter" | "instance" | "merger", Latency>}} Operator
 * @typedef {{name: string, component: string, from: string[], connected: boolean, trouble?: string, out: Flow,
 *   backlog_records: number, backlog_bytes: number, max_backlog: number, dropped: number, lost: number, errors: Flow,
 *   latency_ns: Latency}} Output
 * @typedef {{name: string, state: string, uptime_ns: number, latency_ns: Latency, set_aside: number, bottleneck?: string,
 *   pausing?: boolean, outcome?: "finished" | "failed", problems?: Problem[], lost: number,
 *   dead_letters?: Record<string, number>, inputs: Input[], operators: Operator[], outputs: Output[],
 *   partitions?: Partition[], release?: Release}} Pipeline
 * @typedef {{owner: string, url?: string, standbys: string[], here?: boolean}} Partition
 * @typedef {{source: string, digest?: string, published?: string, trial?: string, previous?: string, checked?: string,
 *   trouble?: string, last_attempt?: {digest: string, at: string, outcome: string, reason?: string}}} Release
 * @typedef {{number: number, failed_at: string, node: string, error: string, origin?: string, key?: string,
 *   payload?: string, payload_base64?: string, size: number, replayable: boolean}} Letter
 * @typedef {{letters: Letter[], next?: number}} Letters
 * @typedef {{keys: string[], more: boolean}} Keys
 * @typedef {{node: string, kind: string, choices: string[], rename_to?: string[]}} Decision
 * @typedef {{error?: string, url?: string, decisions?: Decision[]}} ErrorBody
 * @typedef {{at: string, node: string, error: string, origin?: string, key?: string, payload?: string}} Failure
 * @typedef {{port?: string, key?: string, time?: string, record?: unknown, text?: string, dropped?: number}} Sample
 * @typedef {{parallelism: number, pause_ns: number}} Rescale
 * @typedef {{name: string, address: string, reachable: boolean, round_trip_ns: number, trouble?: string}} Peer
 * @typedef {{name: string, owner?: string, term: number, activity: string, trouble?: string,
 *   replicas: {name: string, lag?: number, whole: boolean}[]}} MeshPipeline
 * @typedef {{node: string, leader?: string, waiting?: string, peers: Peer[], pipelines: MeshPipeline[],
 *   problems?: Problem[]}} Mesh
 * @typedef {Input & {role: "input"} | Operator & {role: "operator"} | Output & {role: "output"}} PipelineNode
 */

export {};
