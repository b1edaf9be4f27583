package engine

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/brume-edge/brume/host/internal/state/store"
	sdk "github.com/brume-edge/brume/sdk/go/actor"
)

// A shelf is what shuffle needs of an ordered map.
type shelf interface {
	set(key, value int64)
	remove(key int64)
	// describe tells of the entries at and around a key, and at both ends.
	describe(key int64) string
}

// shuffle makes the changes that a seed stands for, and describes the outcome. A few fill more than a resident holds,
// or empty the maps.
func shuffle(seed int64, shelves [2]shelf) (outcome string, traps bool) {
	rng := rand.New(rand.NewPCG(uint64(seed), 0))
	switch s := shelves[rng.IntN(2)]; rng.IntN(200) {
	case 0:
		for key := range int64(maxResident + 1) {
			s.set(key, seed)
		}
	case 1, 2, 3, 4:
		for key := range int64(maxResident + 1) {
			shelves[0].remove(key)
			shelves[1].remove(key)
		}
	}
	for range rng.IntN(6) {
		if s, key := shelves[rng.IntN(2)], rng.Int64N(24); rng.IntN(2) == 0 {
			s.set(key, seed)
		} else {
			s.remove(key)
		}
	}
	return shelves[0].describe(rng.Int64N(24)) + shelves[1].describe(rng.Int64N(24)), rng.IntN(25) == 0
}

type plainShelf map[int64]int64

func (s plainShelf) set(key, value int64) { s[key] = value }
func (s plainShelf) remove(key int64)     { delete(s, key) }

func (s plainShelf) describe(key int64) string {
	// The SDK gives 0 for no key.
	var first, last, from, before int64
	keys := slices.Sorted(maps.Keys(s))
	i, _ := slices.BinarySearch(keys, key)
	if len(keys) > 0 {
		first, last = keys[0], keys[len(keys)-1]
	}
	if i < len(keys) {
		from = keys[i]
	}
	if i > 0 {
		before = keys[i-1]
	}
	return fmt.Sprintln(first, s[first], last, s[last], from, before, s[key])
}

type storedShelf struct {
	sdk.Map[int64, int64]
	ctx *sdk.Context
}

func (s storedShelf) set(key, value int64) { s.Set(s.ctx, key, value) }
func (s storedShelf) remove(key int64)     { s.Delete(s.ctx, key) }

func (s storedShelf) describe(key int64) string {
	first, firstValue, _ := s.First(s.ctx)
	last, lastValue, _ := s.Last(s.ctx)
	from, _ := s.KeyFrom(s.ctx, key)
	before, _ := s.KeyBefore(s.ctx, key)
	value, _ := s.Get(s.ctx, key)
	return fmt.Sprintln(first, firstValue, last, lastValue, from, before, value)
}

// shuffler runs shuffle on two maps, with its field v as the seed.
type shuffler struct {
	v    sdk.Field
	a, b sdk.Map[int64, int64]
}

func (a *shuffler) Setup(s *sdk.Setup) error {
	a.v, a.a, a.b = s.Field("v"), sdk.NewMap[int64, int64](s, "a"), sdk.NewMap[int64, int64](s, "b")
	return nil
}

func (a *shuffler) Receive(ctx *sdk.Context, rec sdk.Record) error {
	seed, _ := rec.Int(a.v)
	outcome, traps := shuffle(seed, [2]shelf{storedShelf{a.a, ctx}, storedShelf{a.b, ctx}})
	if traps {
		panic("unlucky")
	}
	ctx.Emit().String("outcome", outcome).Send()
	return nil
}

func init() { testActors["shuffler"] = func() sdk.Actor { return &shuffler{} } }

func TestCollectionsMatchAModelInMemoryAndOutOfIt(t *testing.T) {
	for seed := range uint64(8) {
		rng := rand.New(rand.NewPCG(seed, 9))
		b := newHarness(t, fmt.Sprintf("[state]\ncache = %q\n[input.in]\n"+
			"[actor.a]\nfrom = [\"in\"]\nuse = \"shuffler\"\nparallelism = 3\n[output.out]\nfrom = [\"a\"]\n",
			[]string{"64MiB", "8KiB"}[seed%2]))
		b.relieves = seed%4 >= 2
		model := map[string][2]plainShelf{}
		for range 120 {
			var readings []reading
			var want []string
			for range 1 + rng.IntN(8) {
				r := reading{k: fmt.Sprint(rng.IntN(5)), t: 1, v: rng.Int64N(1 << 40)}
				next := [2]plainShelf{{}, {}}
				maps.Copy(next[0], model[r.k][0])
				maps.Copy(next[1], model[r.k][1])
				if outcome, traps := shuffle(r.v, [2]shelf{next[0], next[1]}); !traps {
					model[r.k], want = next, append(want, fmt.Sprintf(`%s {"outcome":%q}`, r.k, outcome))
				}
				readings = append(readings, r)
			}
			b.send(0, readings...)
			b.expect("out", want...)
			if n := rng.IntN(40); n == 0 {
				b.restart()
			} else if n < 24 {
				b.advance()
			}
		}
		entries := 0
		for _, shelves := range model {
			entries += len(shelves[0]) + len(shelves[1])
		}
		if n := b.stored(store.Collections); n != entries {
			t.Errorf("seed %d left %d entries in the store, want %d", seed, n, entries)
		}
		var held int64
		for _, r := range b.residents.byScope {
			held += r.size
		}
		if all := b.residents; all.footprint != (footprint{size: held}) || held > all.budget() {
			t.Errorf("seed %d counts %+v for residents of %d bytes", seed, all.footprint, held)
		}
	}
}

func TestAnEntryThatGoesBeforeACommitIsNeverStored(t *testing.T) {
	b := newHarness(t, "[input.in]\n[actor.a]\nfrom = [\"in\"]\nuse = \"tally\"\n[output.out]\nfrom = [\"a\"]\n")
	b.send(0, reading{k: "a", t: 1})
	b.send(0, reading{k: "a", t: 11})
	b.expect("out", window("a", 10, 1))
	changes := slices.DeleteFunc(b.Cut(nil), func(c store.Change) bool { return c.Key[0] != byte(store.Collections) })
	if len(changes) != 1 {
		t.Errorf("the commit has %q, want only the open window", changes)
	}
}
