package engine

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/internal/must"
)

const deduped = "[input.in]\ndedupe = \"v\"\ndedupe_for = \"100s\"\n[output.out]\nfrom = [\"in\"]\n"

func TestDedupeMatchesAModel(t *testing.T) {
	for seed := range uint64(20) {
		rng := rand.New(rand.NewPCG(seed, 4))
		type sighting struct{ age, time int64 }
		var readings []reading
		var want []string
		seen, latest := map[reading]sighting{}, int64(1000)
		for len(readings) < 600 {
			latest += rng.Int64N(3)
			r := reading{k: fmt.Sprint(rng.IntN(2)), v: rng.Int64N(40), t: latest}
			if len(readings) > 0 && readings[len(readings)-1].t == latest && rng.IntN(3) == 0 {
				r.t -= 150
			}
			readings = append(readings, r)
			id := reading{k: r.k, v: r.v}
			if first, ok := seen[id]; !ok || latest-first.age >= 100 || max(r.t-first.time, first.time-r.t) >= 100 {
				seen[id] = sighting{latest, r.t}
				want = append(want, fmt.Sprintf(`%s {"k":%q,"t":%d,"v":%d}`, r.k, r.k, r.t, r.v))
			}
		}
		b := newHarness(t, deduped)
		sendInRandomBatches(b, rng, 0, readings)
		b.expect("out", want...)
	}
}

func TestTakingDedupeOutRemovesItsIDs(t *testing.T) {
	b := newHarness(t, deduped)
	b.sendKeys(0, 3*purgeStep, 1)
	b.spec.Inputs[0].Dedupe = ""
	b.restart()
	clear(b.got)
	for _, want := range []int{2*purgeStep + 1, purgeStep + 1, 0, 0} {
		b.send(0, reading{k: "000000", t: 1})
		if n := b.stored(store.SeenIDs, store.SeenOrder); n != want {
			t.Errorf("%d entries are left, want %d", n, want)
		}
	}
	if len(b.got["out"]) != 4 {
		t.Errorf("%d of 4 repeats passed", len(b.got["out"]))
	}
}

// The sweep replaces the filter many times here, with changes at every stage of their commits.
func TestNoSweepLosesAnID(t *testing.T) {
	for _, cache := range []string{"1KiB", "64MiB"} {
		rng := rand.New(rand.NewPCG(1, 2))
		b := newHarness(t, fmt.Sprintf("[state]\ncache = %q\n", cache)+deduped)
		first := map[int64]int64{}
		for now := int64(1); now < 600; now++ {
			var readings []reading
			want := 0
			for range rng.IntN(200) {
				r := reading{k: "a", t: now, v: rng.Int64N(40_000)}
				if at, ok := first[r.v]; !ok || now-at >= 100 {
					first[r.v] = now
					want++
				}
				readings = append(readings, r)
			}
			if b.send(0, readings...); len(b.got["out"]) != want {
				t.Fatalf("%d passed at %d s, want %d", len(b.got["out"]), now, want)
			}
			if clear(b.got); rng.IntN(150) == 0 {
				b.restart()
			} else if rng.IntN(3) == 0 {
				b.advance()
			}
		}
		maps.DeleteFunc(first, func(_, at int64) bool { return at < 500 })
		if n := b.stored(store.SeenIDs); n < len(first) || n > 2*len(first) {
			t.Errorf("%d entries are kept for %d ids", n, len(first))
		}
	}
}

func TestIDsOfEveryVersionAreRecognised(t *testing.T) {
	for _, name := range []string{"testdata/dedupe-v1", "testdata/dedupe-v2"} {
		golden, err := os.ReadFile(name)
		must.OK(t, err)
		b := newHarness(t, deduped)
		for line := range strings.Lines(string(golden)) {
			var c store.Change
			_, err := fmt.Sscanf(line, "%x %x", &c.Key, &c.Value)
			must.OK(t, cmp.Or(err, b.store.Commit([]store.Change{c})))
		}
		b.restart()
		for range minSweep {
			b.send(0, reading{k: "a", t: 1001, v: 1}, reading{k: "b", t: 1001, v: 2}, reading{k: "b", t: 1001, v: 1})
		}
		b.expect("out", `b {"k":"b","t":1001,"v":1}`)
		if ids, order := b.stored(store.SeenIDs), b.stored(store.SeenOrder); ids != 4 || order != 0 {
			t.Errorf("%s: %d ids with their clock are left, and %d entries of the index", name, ids, order)
		}
	}
}
