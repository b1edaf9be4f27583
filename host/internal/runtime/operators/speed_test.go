package operators

import (
	"fmt"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// BenchmarkWindow measures the engine and the linked actor for each record, without decoding. Records are 0.1 ms apart.
func BenchmarkWindow(b *testing.B) {
	const batch, apart = 2000, 100 * time.Microsecond
	const plain, held = `n = "count()", mean = "mean(v)", max = "max(v)"`, `mean = "time_mean(v)", made = "delta(v)"`
	for _, c := range []struct {
		name, params, aggregates string
		keys                     int
	}{
		{"tumbling", `size = "1s"`, plain, 100},
		{"sliding", `size = "60s", slide = "1s"`, plain, 100},
		{"sessions", `gap = "1s"`, plain, 100},
		{"keys", `size = "60s"`, plain, 100_000},
		{"quantile", `size = "1s"`, `p95 = "quantile(v, 0.95)"`, 100},
		// The default slack keeps 500 readings of each key waiting, or 5.
		{"held-fast", `size = "60s"`, held, 100},
		{"held-slow", `size = "60s"`, held, 10_000},
	} {
		b.Run(c.name, func(b *testing.B) {
			h := newHost(b, trial{text: fmt.Sprintf(`
[input.in]
[actor.w]
from = ["in"]
use = "window"
params = { %s, aggregates = { %s } }
[output.out]
from = ["w"]
`, c.params, c.aggregates)}, nil)
			defer h.engine.Close()
			var read []record.Message
			for i := range batch {
				read = append(read, sample("", 0, fmt.Sprintf(`"v":%d.5`, i)).Message)
			}
			keys := make([][]byte, c.keys)
			for i := range keys {
				keys[i] = fmt.Append(nil, "machine-", i)
			}
			decoded, n := h.decode(0, read, 0), 0
			for b.Loop() {
				for i := range decoded.Records {
					decoded.Records[i].Key, decoded.Records[i].Time = keys[n%c.keys], int64(n)*int64(apart)
					n++
				}
				h.must(h.engine.Step(0, decoded, 0))
				if clear(h.progress.got); n%(100*batch) == 0 {
					h.commit()
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(n), "ns/record")
		})
	}
}
