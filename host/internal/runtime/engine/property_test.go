package engine

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/internal/must"
)

const diamond = `
[input.in]
max_delay = "3s"
watermark = %[2]q

[actor.first]
from = ["in"]
use = "tally"
parallelism = %[1]d
max_traps = 1000

[actor.second]
from = ["first"]
use = "tally"
params = { size = "20s" }
parallelism = %[1]d
%[3]s

[actor.merged]
from = ["in", "first", "second", "first.late"]
use = "number"
parallelism = %[1]d
state_ttl = "8s"

[output.windows]
from = ["first"]
[output.late]
from = ["first.late"]
[output.too_late]
from = ["second.late"]
[output.all]
from = ["merged", "second"]
`

func randomReadings(rng *rand.Rand, values ...int64) (readings []reading) {
	for now := int64(100); len(readings) < 150; now += rng.Int64N(3) * rng.Int64N(3) {
		r := reading{k: string(rune('a' + rng.IntN(6))), t: now - rng.Int64N(4)*rng.Int64N(4)}
		if rng.IntN(12) == 0 {
			r.v = values[rng.IntN(len(values))]
		}
		readings = append(readings, r)
	}
	return readings
}

// model is what tally gives, worked out a record at a time with no engine.
func model(readings []reading, perKey bool) (windows, late, dead []string) {
	type pane struct {
		end int64
		key string
	}
	counts, latest := map[pane]int64{}, map[string]int64{}
	closeUpTo := func(watermark int64, scope string) {
		for _, p := range slices.SortedFunc(maps.Keys(counts), func(a, b pane) int {
			return cmp.Or(cmp.Compare(a.end, b.end), cmp.Compare(a.key, b.key))
		}) {
			if p.end > watermark || scope != "" && p.key != scope {
				continue
			}
			if counts[p]&cursed != 0 {
				dead = append(dead, p.key+" panic: cursed")
			} else {
				windows = append(windows, window(p.key, p.end, counts[p]))
			}
			delete(counts, p)
		}
	}
	for _, r := range readings {
		scope := ""
		if perKey {
			scope = r.k
		}
		latest[scope] = max(latest[scope], r.t)
		closeUpTo(latest[scope]-3, scope)
		switch p := (pane{r.t/10*10 + 10, r.k}); {
		case r.v == 14:
			dead = append(dead, r.k+" refused")
		case p.end <= latest[scope]-3:
			late = append(late, fmt.Sprintf(`%s {"k":%q,"t":%d,"v":%d}`, r.k, r.k, r.t, r.v))
		case r.v == 13:
			dead = append(dead, r.k+" panic: unlucky")
		case r.v == 15:
			counts[p] = counts[p] + 1 | cursed
		default:
			counts[p]++
		}
	}
	closeUpTo(math.MaxInt64, "")
	return windows, late, dead
}

// sendInRandomBatches sends readings in random batches, with random commits and restarts between them.
func sendInRandomBatches(b *harness, rng *rand.Rand, input int, readings []reading) {
	for len(readings) > 0 {
		n := 1 + rng.IntN(min(len(readings), 40))
		b.send(input, readings[:n]...)
		readings = readings[n:]
		switch rng.IntN(5) {
		case 0:
			b.restart()
		case 1, 2:
			b.advance()
		}
	}
}

func TestResultsDependOnNeitherBatchesNorParallelismNorRestarts(t *testing.T) {
	for seed := range uint64(60) {
		rng := rand.New(rand.NewPCG(seed, 0))
		readings := randomReadings(rng, 13, 14, 15)
		watermark, rekey := "input", `key = "odd"`
		if seed%3 == 0 {
			watermark, rekey = "per_key", ""
		}
		plain := newHarness(t, fmt.Sprintf(diamond, 1, watermark, rekey))
		for _, r := range readings {
			plain.send(0, r)
		}
		must.OK(t, plain.End(0, true, plain.now))

		b := newHarness(t, fmt.Sprintf(diamond, 1+rng.IntN(4), watermark, rekey))
		if b.spec.State.Cache = 1 << rng.IntN(14); seed%2 == 1 {
			b.limits, b.relieves = randomLimits(rng), true
		}
		b.restart()
		sendInRandomBatches(b, rng, 0, readings)
		must.OK(t, b.End(0, true, b.now))
		for name, want := range plain.got {
			if !reflect.DeepEqual(b.got[name], want) {
				t.Logf("seed %d", seed)
				b.expect(name, want...)
			}
		}

		windows, late, dead := model(readings, watermark == "per_key")
		b.expect("windows", windows...)
		b.expect("late", late...)
		b.expect("dead first", dead...)
		b.expect("too_late")
	}
}

func TestStateReturnsToEmpty(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	b := newHarness(t, fmt.Sprintf(diamond, 2, "input", ""))
	sendInRandomBatches(b, rng, 0, randomReadings(rng, 13))
	if b.stored(store.ActorSpaces...) == 0 {
		t.Fatal("nothing was stored while windows were open")
	}
	// A refused record moves the watermark, and leaves state only in the actor that numbers it.
	b.send(0, reading{k: "z", t: 10_000, v: 14})
	b.send(0, reading{k: "z", t: 20_000, v: 14})
	if n := b.stored(store.ActorSpaces...); n != 2 {
		t.Errorf("%d entries are left, want only the last key's state and its expiry", n)
	}
}

func TestOrderByTimeGivesOneOrderHoweverInputsInterleave(t *testing.T) {
	const text = `
[input.left]
max_delay = "10s"
[input.right]
max_delay = "10s"
[actor.merged]
from = ["left", "right"]
use = "number"
order = "time"
[output.out]
from = ["merged"]
`
	for seed := range uint64(40) {
		rng := rand.New(rand.NewPCG(seed, 3))
		inputs := [][]reading{randomReadings(rng, 0), randomReadings(rng, 0)}
		var all []reading
		for i, name := range []string{"left", "right"} {
			for _, r := range inputs[i] {
				all = append(all, reading{k: r.k, t: r.t, in: name})
			}
		}
		slices.SortStableFunc(all, func(a, b reading) int { return cmp.Compare(a.t, b.t) })
		var want []string
		seen := map[string]int{}
		for _, r := range all {
			seen[r.k]++
			want = append(want, fmt.Sprintf(`%s {"n":%d,"t":%d,"from":%q}`, r.k, seen[r.k], r.t, r.in))
		}

		b := newHarness(t, text)
		for open := []int{0, 1}; len(open) > 0; {
			i := rng.IntN(len(open))
			in := open[i]
			n := min(len(inputs[in]), 1+rng.IntN(60))
			sendInRandomBatches(b, rng, in, inputs[in][:n])
			if inputs[in] = inputs[in][n:]; len(inputs[in]) == 0 {
				open = slices.Delete(open, i, i+1)
			}
		}
		must.OK(t, b.End(0, true, b.now))
		must.OK(t, b.End(1, true, b.now))
		b.expect("out", want...)
		if n := b.stored(store.Held); n != 0 {
			t.Errorf("%d records are still held", n)
		}
	}
}
