# The job of bench/actors/power in stock Benthos. It has no state, so it may use every core and give up the order.
input:
  file:
    paths: [tenth.jsonl]
    scanner: { lines: {} }

pipeline:
  threads: -1
  processors:
    - mapping: |
        let phases = [this.mf01, this.mf02, this.mf03]
        let total = $phases.sum()
        root = {
          "machine": this.machine,
          "time": this.ts,
          "index": this.index,
          "power_kw": $total / 1000,
          "imbalance": ($phases.max() - $phases.min()) / $total,
          "running": this.bm05 == 1
        }

output:
  stdout: {}

http: { enabled: false }
logger: { level: error }
metrics: { none: {} }
