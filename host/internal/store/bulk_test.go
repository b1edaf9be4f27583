package store

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestChangesSortByKeyAndThenAsTheyCame(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 3))
	for _, n := range []int{0, 1, minRadix, 5000} {
		changes, want := make([]Change, n), make([]int32, n)
		for i := range changes {
			key := []byte("shared")
			for range rng.IntN(6) {
				key = append(key, []byte{0, 1, 0xff}[rng.IntN(3)])
			}
			changes[i].Key, want[i] = key, int32(i)
		}
		slices.SortStableFunc(want, func(a, b int32) int { return bytes.Compare(changes[a].Key, changes[b].Key) })
		if !slices.Equal(sorted(changes), want) {
			t.Errorf("%d changes are out of order", n)
		}
	}
}

func TestGetAllFindsOnlyWhatIsThere(t *testing.T) {
	local := openLocal(t, t.TempDir())
	defer local.Close()
	for _, s := range []Store{local, NewMemory()} {
		must(t, s.Commit([]Change{{[]byte("b"), []byte("1")}, {[]byte("dd"), []byte("2")}}))
		keys, got := []string{"z", "dd", "d", "a", "b"}, ""
		must(t, GetAll(s, len(keys), func(i int) []byte { return []byte(keys[i]) }, func(i int, value []byte) error {
			got += keys[i] + string(value)
			return nil
		}))
		if got != "dd2b1" {
			t.Errorf("%T found %q", s, got)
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
			} else if must(t, s.Commit(flying)); rng.IntN(2) == 0 {
				d.Committed()
				flying = nil
			}
		case 1:
			limit := 1 + rng.IntN(30)
			taken, err := d.Take(prefix, key, limit)
			must(t, err)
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
