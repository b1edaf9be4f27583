package engine

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/brume-edge/brume/host/internal/state/store"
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
		if ids, order := b.stored(store.SeenIDs), b.stored(store.SeenOrder); ids != order+1 {
			t.Errorf("seed %d left %d ids with their clock, and %d in their order", seed, ids, order)
		}
	}
}

func TestTakingDedupeOutRemovesItsIDs(t *testing.T) {
	b := newHarness(t, deduped)
	b.sendKeys(0, 3*purgeStep, 1)
	b.spec.Inputs[0].Dedupe = ""
	b.restart()
	clear(b.got)
	for _, want := range []int{4*purgeStep + 1, 2*purgeStep + 1, 0, 0} {
		b.send(0, reading{k: "000000", t: 1})
		if n := b.stored(store.SeenIDs, store.SeenOrder); n != want {
			t.Errorf("%d entries are left, want %d", n, want)
		}
	}
	if len(b.got["out"]) != 4 {
		t.Errorf("%d of 4 repeats passed", len(b.got["out"]))
	}
}
