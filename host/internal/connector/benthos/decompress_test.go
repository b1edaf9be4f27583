package benthos

import (
	"strings"
	"testing"

	"github.com/brume-edge/brume/internal/must"
)

func TestDecompressHasABound(t *testing.T) {
	for _, algorithm := range []string{"gzip", "pgzip", "zlib", "flate", "lz4", "snappy"} {
		f := setUp(t, `[actor.a]
timeout = "1m"
processors = [
  { compress.algorithm = "${A}" }, { decompress.algorithm = "${A}" }, { mapping = "root = content().length()" },
]`, "A="+algorithm)
		payloads, want := []string{"seven 7"}, "0 7"
		if algorithm == "lz4" || algorithm == "snappy" { // The others are slow to pack, and share lz4's bound.
			payloads, want = append(payloads, strings.Repeat("x", 64<<20+1)), want+"; 1 rejected"
		}
		must.Equal(t, f.transcript(f.instance(), callOf(payloads...)), want)
	}
}
