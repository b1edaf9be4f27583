# The change-detection job in stock Benthos. Each line is parsed once. One that changes
# nothing is dropped after a single read of the cache, and only a change writes to it.
input:
  file:
    paths: [tenth.jsonl]
    scanner: { lines: {} }

pipeline:
  # With more threads, two readings of one machine could race between get and set.
  threads: 1
  processors:
    - mapping: |
        meta key = this.machine
        meta time = this.ts
        meta now = "[%v,%v,%v,%v,%v,%v]".format(this.bm05, this.bm06, this.bm07, this.bm08, this.bm09, this.bm10)
        root = ""
    - cache: { resource: last, operator: get, key: "${! @key }" }
    - mutation: root = if content().string() == @now { deleted() }
    # A machine's first reading misses the cache, and is only a baseline.
    - catch: []
    - cache: { resource: last, operator: set, key: "${! @key }", value: "${! @now }" }
    - mapping: |
        root = if content().length() == 0 { deleted() } else {
          {
            "key": @key,
            "time": @time,
            "changes": ["bm05", "bm06", "bm07", "bm08", "bm09", "bm10"].
              zip(this, @now.parse_json()).
              filter(f -> f.1 != f.2).
              map_each(f -> { f.0: f.2 }).
              squash()
          }
        }

output:
  stdout: {}

cache_resources:
  - label: last
    memory: { compaction_interval: "" }

http: { enabled: false }
logger: { level: error }
metrics: { none: {} }
