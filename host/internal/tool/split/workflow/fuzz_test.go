package workflow

import (
	"math"
	"os"
	"slices"
	"testing"

	"github.com/brume-edge/brume/internal/must"
)

// FuzzImport holds that a file is refused with a reason, or gives a graph that the rest of split can trust.
func FuzzImport(f *testing.F) {
	for _, name := range []string{"diamond.xml", "diamond.json", "diamond-1.4.json"} {
		raw, err := os.ReadFile("../testdata/" + name)
		must.OK(f, err)
		f.Add(raw)
	}
	f.Add([]byte(`<adag><job id="a" runtime="NaN"/><child ref="a"><parent ref="a"/></child></adag>`))
	usable := func(x float64) bool { return x >= 0 && !math.IsInf(x, 0) }
	f.Fuzz(func(t *testing.T, raw []byte) {
		g, problems := Import("w", raw)
		if g == nil {
			if len(problems) == 0 {
				t.Fatal("refused without a reason")
			}
			return
		}
		for i, v := range g.Vertices {
			if at, _ := g.Find(v.Name); at != i || v.Name == "" || !usable(v.Seconds) {
				t.Fatalf("vertex %d is %+v", i, v)
			}
		}
		if i := slices.IndexFunc(g.Edges, func(e Edge) bool { return !usable(e.Bytes) }); i >= 0 {
			t.Fatalf("edge %d is %+v", i, g.Edges[i])
		}
		_, children := g.Neighbours()
		for _, cycle := range g.Cycles() {
			for i, v := range cycle {
				if !slices.Contains(children[v], cycle[(i+1)%len(cycle)]) {
					t.Fatalf("%v is no cycle of %v", cycle, g.Edges)
				}
			}
		}
	})
}
