package operators

import (
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/actor/sandbox"
	"github.com/brume-edge/brume/host/internal/tool/build"
	"github.com/brume-edge/brume/internal/must"
)

// asModules returns a trial's guest that builds each standard actor as a module, once.
func asModules(t *testing.T) func(use string) abi.NewGuest {
	box, built := sandbox.New(sandbox.Options{}), map[string]*sandbox.Module{}
	t.Cleanup(box.Close)
	return func(use string) abi.NewGuest {
		if built[use] == nil {
			path := filepath.Join(t.TempDir(), use+".wasm")
			must.OK(t, build.Module(t.Context(), filepath.Join("../../../../plugins", use), path, io.Discard))
			wasm, err := os.ReadFile(path)
			if err == nil {
				built[use], err = box.Compile(wasm)
			}
			must.OK(t, err)
		}
		return func(imports abi.Imports) (abi.Guest, error) { return built[use].NewGuest(sandbox.Limits{}, imports) }
	}
}

func TestWindowAndReorderAgreeLinkedAndAsModules(t *testing.T) {
	rng, modules := rand.New(rand.NewPCG(1, 0)), asModules(t)
	sorting, _, _ := reorderTrial(rng, 200, []string{"a", "b"}, 5*time.Second)
	trials := []trial{sorting, newHeldTrial(rng, randomHeldShape(rng)).trial}
	for _, params := range []string{
		`size = "1h"`, `gap = "20m"`, "count = 3\nevery = 2",
		"size = \"5h\"\nslide = \"2h\"\ntime_zone = \"Europe/Berlin\"\nearly = \"1h\"",
	} {
		w := newWindowTrial(rng, params, time.Date(2024, 10, 26, 18, 0, 0, 0, time.UTC).UnixNano(), 10*time.Minute, 20)
		w.keepsState = params[0] == 'c'
		trials = append(trials, w.trial)
	}
	for _, tr := range trials {
		linked := tr.play(t, nil)
		if len(linked["out"]) == 0 {
			t.Fatalf("nothing to compare for\n%s", tr.text)
		}
		tr.guest = modules
		linked.mustEqual(t, tr, tr.play(t, nil))
	}
}

func TestJoinTrendAndPatternAgreeLinkedAndAsModules(t *testing.T) {
	rng, modules := rand.New(rand.NewPCG(1, 0)), asModules(t)
	joining, _, _ := joinTrial(joinRows(rng, 120), 3, 1, "left")
	fitting, _, _ := trendTrial(rng)
	trials := []trial{joining, fitting}
	for len(trials) < 8 {
		if tr, matches, _ := patternTrial(rng); len(matches) > 0 {
			trials = append(trials, tr)
		}
	}
	for _, tr := range trials {
		linked := tr.play(t, nil)
		if len(linked["out"]) == 0 {
			t.Fatalf("nothing to compare for\n%s", tr.text)
		}
		tr.guest = modules
		linked.mustEqual(t, tr, tr.play(t, nil))
	}
}
