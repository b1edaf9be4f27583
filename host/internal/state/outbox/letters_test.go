package outbox

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/brume-edge/brume/host/internal/state/savepoint"
	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/internal/must"
)

// A letterRig has Letters on a store, and counts the entries that are read.
type letterRig struct {
	*store.Memory
	t       *testing.T
	letters *Letters
	limit   int64
	reads   int
}

func newLetterRig(t *testing.T, limit int64) *letterRig {
	r := &letterRig{Memory: store.NewMemory(), t: t, limit: limit}
	r.restart()
	return r
}

func (r *letterRig) Scan(within store.Range, visit func(key, value []byte) bool) error {
	return r.Memory.Scan(within, func(key, value []byte) bool { r.reads++; return visit(key, value) })
}

func (r *letterRig) restart() {
	var err error
	r.letters, err = OpenLetters(r, r.limit)
	must.OK(r.t, err)
}

// lateKey is the key whose records are late.
const lateKey = "3"

func letter(node, origin, key string) []byte {
	l := &store.DeadLetter{Node: node, Origin: origin, Key: []byte(key), Payload: make([]byte, 100)}
	if key == lateKey {
		l.Cause = store.LateCause
	}
	return l.Append(nil)
}

func (r *letterRig) add(letters ...[]byte) {
	for some := range slices.Chunk(letters, 500) {
		must.OK(r.t, r.letters.Index(r.Commit))
		u, err := r.letters.Update(nil, some)
		must.OK(r.t, err)
		must.OK(r.t, r.Commit(u.Changes))
		r.letters.Committed(u)
	}
}

// stored checks that the letters, the index and the totals agree.
func (r *letterRig) stored() (numbers []uint64, values [][]byte) {
	r.t.Helper()
	var size int64
	counts := map[string]Count{}
	must.OK(r.t, EachLetter(r, 0, func(number uint64, n int64, letter *store.DeadLetter) bool {
		numbers, values, size = append(numbers, number), append(values, letter.Append(nil)), size+n
		if counts[letter.Node] = counts[letter.Node].Plus(Count{Records: 1}); letter.Late() {
			counts[letter.Node] = counts[letter.Node].Plus(Count{Late: 1})
		}
		return true
	}))
	must.Equal(r.t, r.letters.Counts(), counts)
	var indexed []uint64
	must.OK(r.t, store.Each(r, store.Prefix(store.LetterIndex.Key()), func(key, value []byte) error {
		if e, err := parseIndexEntry(key, value); err == nil {
			indexed = append(indexed, e.number)
		}
		return CheckLetterIndex(key, value)
	}))
	totals, err := readTotals(r)
	must.OK(r.t, err)
	if slices.Sort(indexed); !slices.Equal(indexed, numbers) || totals.sum() != size || size > r.limit {
		r.t.Fatalf("%d letters of %d bytes, with %d in the index and totals of %d",
			len(numbers), size, len(indexed), totals.sum())
	}
	return numbers, values
}

func TestRareLettersOutliveAFlood(t *testing.T) {
	for name, c := range map[string]struct {
		limit int64
		size  int
		flood func(i int) []byte
	}{
		"one device": {50_000, 3000, func(int) []byte { return letter("in", "plant/all", "noisy") }},
		"one topic":  {50_000, 3000, func(int) []byte { return letter("in", "plant/noisy", "") }},
		"one file": {50_000, 3000, func(i int) []byte {
			return letter("in", fmt.Sprint("a.jsonl line ", i), "")
		}},
		"100 devices":     {150_000, 3000, func(i int) []byte { return letter("in", fmt.Sprint("plant/", i%100), "") }},
		"a key each":      {6 << 20, 80_000, func(i int) []byte { return letter("in", "plant/noisy", fmt.Sprint(i)) }},
		"at another node": {50_000, 3000, func(i int) []byte { return letter("window", fmt.Sprint("plant/", i), "") }},
	} {
		t.Run(name, func(t *testing.T) {
			r := newLetterRig(t, c.limit)
			var rare [][]byte
			for round := range 2 {
				for i := range c.size {
					if i%(c.size/2) == 0 {
						name := fmt.Sprint("rare-", round, "-", i)
						rare = append(rare, letter("in", "plant/all", name), letter("in", "plant/"+name, ""),
							letter("out", name, ""))
						r.add(rare[len(rare)-3:]...)
					}
					if i%500 == 0 {
						var flood [][]byte
						for n := range 500 {
							flood = append(flood, c.flood(round*c.size+i+n))
						}
						r.add(flood...)
					}
				}
				if r.letters.Dropped == 0 {
					t.Error("the flood fitted")
				}
				if c.limit < 1<<20 {
					r.restart()
				}
			}
			_, kept := r.stored()
			for i, want := range rare {
				if !slices.ContainsFunc(kept, func(value []byte) bool { return bytes.Equal(value, want) }) {
					t.Errorf("rare letter %d is gone", i)
				}
			}
		})
	}
}

func TestEveryLetterIsKeptOrCountedThoughCommitsFail(t *testing.T) {
	for seed := range uint64(30) {
		rng, r := rand.New(rand.NewPCG(seed, 0)), newLetterRig(t, 5000)
		var added, removed, dropped int64
		for range 40 {
			var add [][]byte
			numbers, _ := r.stored()
			remove := slices.DeleteFunc(numbers, func(uint64) bool { return rng.IntN(10) > 0 })
			for committed := false; !committed; {
				for range rng.IntN(10) {
					add = slices.Insert(add, rng.IntN(len(add)+1),
						letter(fmt.Sprint("node", rng.IntN(3)), "", fmt.Sprint(rng.IntN(4))))
				}
				u, err := r.letters.Update(remove, add)
				must.OK(r.t, err)
				if committed = rng.IntN(3) > 0; committed || rng.IntN(2) == 0 {
					must.OK(r.t, r.Commit(u.Changes))
				}
				if committed {
					r.letters.Committed(u)
					added, removed, dropped = added+int64(len(add)), removed+int64(len(remove)), dropped+u.Dropped
				}
			}
			if rng.IntN(10) == 0 {
				r.restart()
			}
		}
		if kept, _ := r.stored(); int64(len(kept)) != added-removed-dropped || dropped == 0 {
			t.Fatalf("seed %d: %d kept of %d, with %d removed and %d dropped", seed, len(kept), added, removed, dropped)
		}
	}
}

func TestLettersWithNoIndexGetOneAndAreNotReadAgain(t *testing.T) {
	const many = lettersAtOnce + 100
	flood, rare := letter("in", "noisy", ""), letter("in", "quiet", "")
	r := newLetterRig(t, many*int64(len(flood)))
	changes := []store.Change{{Key: store.DeadLetterKey(1), Value: rare}}
	for number := uint64(2); number <= many; number++ {
		changes = append(changes, store.Change{Key: store.DeadLetterKey(number), Value: flood})
	}
	must.OK(r.t, r.Commit(changes))
	r.restart()
	must.OK(r.t, r.letters.Discard([]uint64{2}, r.Commit))
	r.add(flood, flood, flood)
	if numbers, _ := r.stored(); len(numbers) != many || numbers[0] != 1 ||
		numbers[many-1] != many+3 || r.letters.Dropped != 2 {
		t.Errorf("%d letters from %d to %d, and %d dropped",
			len(numbers), numbers[0], numbers[len(numbers)-1], r.letters.Dropped)
	}
	r.reads = 0
	r.restart()
	if r.add(flood); r.reads > 5 {
		t.Errorf("a start and one letter read %d entries", r.reads)
	}
}

// The golden store has a rare letter, then 20 of a flood, then one of another node.
func TestGoldenLetterIndex(t *testing.T) {
	flood := letter("in", "noisy", "")
	r := newLetterRig(t, 22*int64(len(flood))+1)
	r.load("testdata/letters-v1.savepoint")
	r.add(flood, flood)
	if numbers, _ := r.stored(); len(numbers) != 22 || numbers[0] != 1 ||
		!slices.Equal(numbers[19:], []uint64{22, 23, 24}) {
		t.Errorf("the letters are %v", numbers)
	}
}

func (r *letterRig) load(file string) {
	saved, err := os.Open(file)
	must.OK(r.t, err)
	defer saved.Close()
	must.OK(r.t, savepoint.Read(saved, func(key, value []byte) error {
		return r.Commit([]store.Change{{Key: bytes.Clone(key), Value: bytes.Clone(value)}})
	}))
	r.restart()
}

func TestGoldenLetterCounts(t *testing.T) {
	r := newLetterRig(t, 1<<20)
	if r.load("testdata/letters-v2.savepoint"); r.reads > 1 {
		t.Errorf("a start read %d entries", r.reads)
	}
	must.Equal(t, r.letters.Counts(), map[string]Count{"in": {Records: 1}, "window": {Records: 2, Late: 1}})
}
