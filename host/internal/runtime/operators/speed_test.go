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
	for _, c := range []struct {
		name, params string
		keys         int
	}{
		{"tumbling", `size = "1s"`, 100},
		{"sliding", `size = "60s", slide = "1s"`, 100},
		{"sessions", `gap = "1s"`, 100},
		{"keys", `size = "60s"`, 100_000},
	} {
		b.Run(c.name, func(b *testing.B) {
			h := newHost(b, trial{text: fmt.Sprintf(`
[input.in]
[actor.w]
from = ["in"]
use = "window"
params = { %s, aggregates = { n = "count()", mean = "mean(v)", max = "max(v)" } }
[output.out]
from = ["w"]
`, c.params)}, nil)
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
