package store

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/brume-edge/brume/internal/must"
)

func TestGetAllFindsOnlyWhatIsThere(t *testing.T) {
	local := openLocal(t, t.TempDir())
	defer local.Close()
	flushing := must.Get(Disk{Buffer: 1 << 10}.Open(t.TempDir()))(t)
	defer flushing.Close()
	for _, s := range []Store{local, flushing, NewMemory(), NewBuffered(NewMemory())} {
		rng, model := rand.New(rand.NewPCG(5, 5)), map[string]string{}
		for range 30 {
			var keys [][]byte
			var changes []Change
			for range rng.IntN(60) {
				keys = append(keys, randomKey(rng))
			}
			got := make([]string, len(keys))
			must.OK(t, GetAll(s, keys, func(i int, value []byte) error {
				got[i] += string(value)
				return nil
			}))
			for i, key := range keys {
				if got[i] != model[string(key)] {
					t.Fatalf("%T found %q for %q, want %q", s, got[i], key, model[string(key)])
				}
			}
			for range rng.IntN(20) {
				changes = append(changes, randomChange(rng, model))
			}
			must.OK(t, s.Commit(changes))
			if b, ok := s.(*Buffered); ok && rng.IntN(3) == 0 {
				must.OK(t, b.Flush())
			}
		}
	}
}

func TestTakeMatchesAModel(t *testing.T) {
	rng, s := rand.New(rand.NewPCG(4, 4)), NewMemory()
	d, prefix, model := NewDraft(s), []byte("q"), map[string]string{}
	var flying []Change
	for range 10000 {
		key := fmt.Appendf(nil, "q%02d", rng.IntN(60))
		switch rng.IntN(12) {
		case 0:
			if flying == nil {
				flying = d.Cut([]Change{})
			} else if must.OK(t, s.Commit(flying)); rng.IntN(2) == 0 {
				d.Committed()
				flying = nil
			}
		case 1:
			limit := 1 + rng.IntN(30)
			taken, err := d.Take(prefix, key, limit)
			must.OK(t, err)
			want := inRange(model, Range{From: prefix, To: key})
			for i, c := range taken {
				if i >= len(want) || string(c.Key)+string(c.Value) != want[i] {
					t.Fatalf("took %q, want the start of %q", taken, want)
				}
				delete(model, string(c.Key))
			}
			if s.entries.Len() <= limit && len(taken) < len(want) {
				t.Fatalf("took %q, want %q", taken, want)
			}
		default:
			if model[string(key)] == "" {
				model[string(key)] = "v"
				d.Flip(prefix, key, []byte("v"))
			} else {
				delete(model, string(key))
				d.Flip(nil, key, nil)
			}
		}
	}
}
