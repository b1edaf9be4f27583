package runner

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/actor/linked"
	"github.com/brume-edge/brume/host/internal/state/outbox"
	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/internal/must"
	sdk "github.com/brume-edge/brume/sdk/go/actor"
)

const twoByTwo = `
[input.file]
[input.mqtt]
dedupe = "id"
[actor.sum]
from = ["file", "mqtt"]
parallelism = 2
[output.kafka]
from = ["sum"]
[output.http]
from = ["sum"]
max_backlog = 400
`

// script makes an input's messages, and works out plainly what must come of them.
func script(rng *rand.Rand, input string) (messages, results, letters []string) {
	sums := map[string]int{}
	for id := range 12 {
		key, v := input+string(rune('a'+rng.IntN(3))), rng.IntN(5)
		switch rng.IntN(10) {
		case 0:
			messages, letters = append(messages, fmt.Sprintf(`{"k":%q,"id":%d}`, key, id)), append(letters, "sum")
			continue
		case 1:
			v = 666 - sums[key]
		}
		messages = append(messages, fmt.Sprintf(`{"k":%q,"id":%d,"v":%d}`, key, id, v))
		switch sums[key] += v; {
		case v == 0:
		case sums[key] == 666:
			letters = append(letters, "kafka", "http")
		default:
			results = append(results, fmt.Sprintf(`{"k":%q,"sum":%d}`, key, sums[key]))
		}
	}
	return messages, results, letters
}

func (w *world) deadLetters() (nodes []string) {
	if err := outbox.EachLetter(w.disk, 0, func(_ uint64, _ int64, letter *store.DeadLetter) bool {
		nodes = append(nodes, letter.Node)
		return true
	}); err != nil {
		w.t.Fatal(err)
	}
	return nodes
}

// once drops what a receiver got again, and checks that it was the same and in order.
func (r *receiver) once() (payloads []string) {
	seen := map[uint64]string{}
	var last uint64
	for i, seq := range r.seqs {
		switch first, again := seen[seq]; {
		case again && first != r.payloads[i]:
			r.t.Errorf("id %d was given to %s and to %s", seq, first, r.payloads[i])
		case !again && seq < last:
			r.t.Errorf("id %d came first after %d", seq, last)
		case !again:
			seen[seq], last, payloads = r.payloads[i], seq, append(payloads, r.payloads[i])
		}
	}
	return payloads
}

func from(input string, payloads []string) []string {
	return slices.DeleteFunc(slices.Clone(payloads), func(p string) bool { return !strings.Contains(p, `"`+input) })
}

// survive crashes a pipeline at one step and then a few times at random, and checks the outcome.
// It reports whether the first run got as far as that step.
func survive(t *testing.T, seed uint64, step int) (reached bool) {
	w := newWorld(t, seed, twoByTwo)
	w.flaky = []int{0, 12}[seed%2]
	if seed >= 12 { // Every step is then stored in parts.
		w.partSize = 1
	}
	want := map[string][]string{}
	var wantLetters []string
	for i, name := range []string{"file", "mqtt"} {
		var letters []string
		w.inputs[i].messages, want[name], letters = script(w.rng, name)
		wantLetters = append(wantLetters, letters...)
	}
	w.crashAt = step
	for run := 0; ; run++ {
		r, err := New(w.config())
		if err == nil {
			err = r.Run(context.Background())
		}
		if reached = reached || run == 0 && w.dead; err == nil && !w.dead {
			break
		}
		if !w.dead && !strings.Contains(err.Error(), errFlaky.Error()) {
			t.Fatal(err)
		}
		if w.crashAt = 0; run < 3 {
			w.crashAt = w.rng.IntN(100)
		}
	}

	for name, want := range want {
		if got := from(name, w.outputs[0].payloads); !slices.Equal(got, want) {
			t.Errorf("exactly once from %s: got %v, want %v", name, got, want)
		}
		if got := from(name, w.outputs[1].once()); !slices.Equal(got, want) {
			t.Errorf("at least once from %s: got %v, want %v", name, got, want)
		}
	}
	if got := slices.Sorted(slices.Values(w.deadLetters())); !slices.Equal(got,
		slices.Sorted(slices.Values(wantLetters))) {
		t.Errorf("dead letters at %v, want %v", got, wantLetters)
	}
	if key, _, _ := store.First(w.disk, store.Prefix(store.Outbox.Key())); key != nil ||
		w.inputs[1].acked != len(w.inputs[1].messages) {
		t.Errorf("left %q in the outbox, and acknowledged %d", key, w.inputs[1].acked)
	}
	must.Equal(t, must.Get(store.Unfinished(w.disk))(t), false)
	return reached
}

func TestACrashAtAnyStepLosesAndRepeatsNothing(t *testing.T) {
	for seed := range uint64(16) {
		for step, reached := 1, true; reached; step++ {
			synctest.Test(t, func(t *testing.T) {
				defer func() {
					if t.Failed() {
						t.Logf("seed %d, step %d", seed, step)
					}
				}()
				reached = survive(t, seed, step)
			})
		}
	}
}

func TestEagerRecordsKeepTheirIDsToThemselves(t *testing.T) {
	for step := 1; step < 60; step++ {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, uint64(step), strings.Replace(twoByTwo, "max_backlog = 400", "eager = true", 1))
			var want []string
			for i, name := range []string{"file", "mqtt"} {
				messages, results, _ := script(w.rng, name)
				w.inputs[i].messages, want = messages, append(want, results...)
			}
			for _, w.crashAt = range []int{step, step, 0} {
				if err := w.newRunner(w.config()).Run(context.Background()); err != nil && !w.dead {
					t.Fatal(err)
				}
			}
			got := w.outputs[1].once()
			if missing := slices.DeleteFunc(want, func(p string) bool {
				return slices.Contains(got, p)
			}); len(missing) > 0 {
				t.Errorf("step %d lost %v", step, missing)
			}
		})
	}
}

// fan emits as many records as its field v says.
type fan struct{ summer }

func (a *fan) Receive(ctx *sdk.Context, rec sdk.Record) error {
	v, err := rec.Int(a.v)
	for range v {
		a.sum.Set(ctx, a.sum.Get(ctx)+1)
		ctx.Emit().String("k", rec.Key()).Int("sum", 1000+a.sum.Get(ctx)).Send()
	}
	return err
}

func TestACrashAmongTheResultsOfOneStepChangesNone(t *testing.T) {
	halves := 0
	for step := 1; step < 30; step++ {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, 1, "[input.file]\n[actor.sum]\nfrom = ['file']\n[output.kafka]\nfrom = ['sum']\n")
			w.partSize, w.inputs[0].messages = 1000, []string{`{"k":"a","v":1500}`}
			for _, w.crashAt = range []int{step, 3, 0} {
				cfg := w.config()
				cfg.Actors[0] = must.Get(abi.Load(linked.Guest(func() sdk.Actor { return &fan{} }), abi.Config{}))(t)
				if r, err := New(cfg); err == nil {
					_ = r.Run(context.Background()) // What it has done is checked below.
				}
				if must.Get(store.Unfinished(w.disk))(t) {
					halves++
					must.Equal(t, w.outputs[0].count(), 0)
				}
			}
			must.Equal(t, w.outputs[0].payloads, sums(1001, 2500))
		})
	}
	if halves < 5 {
		t.Errorf("only %d crashes came between two parts", halves)
	}
}
