package meter_test

import (
	"testing"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	w "github.com/brume-edge/brume/host/internal/actor/sandbox/wasmtest"
)

var (
	goWork = []string{"scan", "calls", "sort", "json", "unwind"}
	cWork  = []string{"bulk", "simd", "calls", "machine"}
)

func buildGo(t testing.TB) []byte { return w.Go(t, "./testdata/work", "-buildmode=c-shared") }

func buildC(t testing.TB, optimise string) []byte {
	return w.C(t, "testdata/work.c", optimise, "-msimd128", "-mbulk-memory", "-msign-ext", "-mnontrapping-fptoint")
}

func TestGoComputesTheSame(t *testing.T) { compare(t, buildGo(t), goWork) }

func TestCComputesTheSame(t *testing.T) {
	for _, optimise := range []string{"-O0", "-O2", "-Oz"} {
		t.Run(optimise, func(t *testing.T) { compare(t, buildC(t, optimise), cWork) })
	}
}

func compare(t *testing.T, wasm []byte, work []string) {
	r := newRig(t, wazero.NewRuntimeConfig(), 5000)
	plain, metered := r.start(t, wasm), r.start(t, rewrite(t, wasm))
	for _, name := range work {
		r.refuels = 0
		for seed := range uint64(20) {
			if want, got := call(t, plain.ExportedFunction(name), seed), call(t,
				metered.ExportedFunction(name), seed); got != want {
				t.Errorf("%s(%d) = %d, and %d unmetered", name, seed, got, want)
			}
		}
		if r.refuels == 0 {
			t.Errorf("%s never ran out of fuel", name)
		}
	}
}

func BenchmarkGo(b *testing.B) { measure(b, buildGo(b), goWork) }
func BenchmarkC(b *testing.B)  { measure(b, buildC(b, "-O2"), cWork) }

// measure reports metered time over unmetered. It takes turns and keeps the
// fastest of each, which holds up on a busy machine.
func measure(b *testing.B, wasm []byte, work []string) {
	r := newRig(b, wazero.NewRuntimeConfig(), 1<<22)
	modules := [2]api.Module{r.start(b, wasm), r.start(b, rewrite(b, wasm))}
	for _, name := range work {
		b.Run(name, func(b *testing.B) {
			functions := [2]api.Function{modules[0].ExportedFunction(name), modules[1].ExportedFunction(name)}
			fastest := [2]time.Duration{time.Hour, time.Hour}
			for b.Loop() {
				for i, f := range functions {
					began := time.Now()
					call(b, f, 99)
					fastest[i] = min(fastest[i], time.Since(began))
				}
			}
			b.ReportMetric(float64(fastest[1]), "ns/op")
			b.ReportMetric(float64(fastest[1])/float64(fastest[0]), "x-unmetered")
		})
	}
}

func BenchmarkRewrite(b *testing.B) {
	wasm := buildGo(b)
	b.SetBytes(int64(len(wasm)))
	b.ReportAllocs()
	for b.Loop() {
		rewrite(b, wasm)
	}
}
