package engine

import (
	"slices"
	"testing"

	"github.com/brume-edge/brume/internal/must"
)

func TestOnlyAFileKeepsCloseToAnotherFile(t *testing.T) {
	for kinds, waitsFor := range map[[2]string]int{
		{"file", "file"}: 1, {"file", "defaults"}: -1, {"defaults", "file"}: -1,
	} {
		b := newHarness(t, "[input.fast] # "+kinds[0]+"\nmax_delay = \"0s\"\n[input.slow] # "+kinds[1]+"\n"+
			"[actor.a]\nfrom = [\"fast\", \"slow\"]\nuse = \"tally\"\n[output.out]\nfrom = [\"a\"]\n")
		b.send(0, slices.Repeat([]reading{{k: "a", t: 100}}, fileLead)...)
		must.Equal(t, b.WaitsFor(0), waitsFor)
		must.Equal(t, b.WaitsFor(1), -1)
	}
}
