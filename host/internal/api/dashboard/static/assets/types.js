// The API's bodies, as far as the page reads them. Package client describes each field.

/**
 * @typedef {{count: number, min: number, avg: number, max: number, p50: number, p99: number}} Latency
 * @typedef {{total: number, rate: number}} Flow
 * @typedef {{time: string, lag_ns: number}} Watermark
 * @typedef {{name: string, component: string, connected: boolean, trouble?: string, in: Flow, errors: Flow,
 *   repeats: number, lag?: number, watermark?: Watermark}} Input
 * @typedef {{name: string, from: string[], kind: string, actor?: string, ports: string[] | null, sha256?: string,
 *   swapped?: boolean, candidate?: string, parallelism: number, auto?: boolean, busy: number, in: Flow, out: Flow,
 *   errors: Flow, late: Flow, counters?: Record<string, number>, state_keys: number, state_bytes: number,
 *   watermark?: Watermark, latency_ns: Latency, stretches_ns: Record<"splitter" | "instance" | "merger", Latency>}} Operator
 * @typedef {{name: string, component: string, from: string[], connected: boolean, trouble?: string, out: Flow,
 *   backlog_records: number, backlog_bytes: number, max_backlog: number, dropped: number, latency_ns: Latency}} Output
 * @typedef {{name: string, state: string, uptime_ns: number, latency_ns: Latency, set_aside: number, bottleneck?: string,
 *   inputs: Input[], operators: Operator[] | null, outputs: Output[]}} Pipeline
 * @typedef {{at: string, node: string, error: string, origin?: string, key?: string, payload?: string}} Failure
 * @typedef {{port?: string, key?: string, time?: string, record?: unknown, text?: string, dropped?: number}} Sample
 * @typedef {{parallelism: number, pause_ns: number}} Rescale
 * @typedef {{name: string, address: string, reachable: boolean, round_trip_ns: number, trouble?: string}} Peer
 * @typedef {{name: string, owner?: string, term: number, activity: string, trouble?: string,
 *   replicas: {name: string, lag?: number, whole: boolean}[]}} MeshPipeline
 * @typedef {{node: string, leader?: string, waiting?: string, peers: Peer[], pipelines: MeshPipeline[]}} Mesh
 * @typedef {Input & {role: "input"} | Operator & {role: "operator"} | Output & {role: "output"}} PipelineNode
 */

export {};
