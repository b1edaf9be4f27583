package store

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/brume-edge/brume/internal/must"
)

func openLocal(t *testing.T, dir string) *Local {
	t.Helper()
	l, err := Open(dir)
	must.OK(t, err)
	return l
}

func randomKey(rng *rand.Rand) []byte { return []byte{"ab"[rng.IntN(2)], byte(rng.IntN(12) * 23)} }

func randomChange(rng *rand.Rand, model map[string]string) Change {
	c := Change{Key: randomKey(rng)}
	if delete(model, string(c.Key)); rng.IntN(2) == 0 {
		c.Value = fmt.Append(nil, rng.Uint32())
		model[string(c.Key)] = string(c.Value)
	}
	return c
}

func inRange(model map[string]string, r Range) (entries []string) {
	for _, key := range slices.Sorted(maps.Keys(model)) {
		if key >= string(r.From) && (r.To == nil || key < string(r.To)) {
			entries = append(entries, key+model[key])
		}
	}
	if r.Reverse {
		slices.Reverse(entries)
	}
	return entries
}

func TestStoresMatchAModel(t *testing.T) {
	local := openLocal(t, t.TempDir())
	defer local.Close()
	flushing, err := Disk{Buffer: 1 << 10}.Open(t.TempDir())
	must.OK(t, err)
	defer flushing.Close()
	buffered := NewBuffered(NewMemory())
	for _, s := range []Store{NewMemory(), local, flushing, buffered} {
		rng, model := rand.New(rand.NewPCG(1, 1)), map[string]string{}
		for range 80 {
			var changes []Change
			for range rng.IntN(20) {
				changes = append(changes, randomChange(rng, model))
			}
			must.OK(t, s.Commit(changes))
			if rng.IntN(3) == 0 {
				must.OK(t, buffered.Flush())
			}
			key := randomKey(rng)
			if got, err := s.Get(key); err != nil || string(got) != model[string(key)] {
				t.Fatalf("%T: Get(%q) = %q, %v", s, key, got, err)
			}
			for _, r := range []Range{{From: key, To: randomKey(rng)}, {From: key}, Prefix(key[:1])} {
				r.Reverse = rng.IntN(2) == 0
				var got []string
				must.OK(t, s.Scan(r, func(key, value []byte) bool {
					got = append(got, string(key)+string(value))
					return true
				}))
				if want := inRange(model, r); !slices.Equal(got, want) {
					t.Fatalf("%T: Scan(%v) = %q, want %q", s, r, got, want)
				}
			}
		}
	}
}

func TestDraftsMatchAModel(t *testing.T) {
	rng, s := rand.New(rand.NewPCG(2, 2)), NewMemory()
	base := NewDraft(s)
	top := base.Stack()
	kept, model := map[string]string{}, map[string]string{}
	var flying []Change
	for range 15000 {
		key := randomKey(rng)
		r := Prefix(key[:1])
		var got Change
		var err error
		switch rng.IntN(9) {
		case 0, 1, 2:
			c := randomChange(rng, model)
			top.Set(c.Key[:1], c.Key, c.Value)
			continue
		case 3:
			if rng.IntN(2) == 0 {
				top.Discard()
				model = maps.Clone(kept)
				continue
			}
			top.Merge()
			if kept = maps.Clone(model); flying == nil {
				flying = base.Cut([]Change{})
			} else if must.OK(t, s.Commit(flying)); rng.IntN(2) == 0 {
				base.Committed()
				flying = nil
			}
			continue
		case 4:
			r = Range{From: key, To: append(key, 0)}
			if got.Value, err = top.Get(key); got.Value != nil {
				got.Key = key
			}
		case 5:
			got, err = top.First(key[:1], nil)
		case 6:
			got, err = top.First(key[:1], key)
			r.From = key
		case 7:
			got, err = top.Last(key[:1], nil)
			r.Reverse = true
		case 8:
			got, err = top.Last(key[:1], key)
			r.To, r.Reverse = key, true
		}
		if want := append(inRange(model, r), "")[0]; err != nil || string(got.Key)+string(got.Value) != want {
			t.Fatalf("in %v got %q, %v, want %q", r, got, err, want)
		}
	}
}

func TestASecondOpenIsRefused(t *testing.T) {
	dir := t.TempDir()
	first := openLocal(t, dir)
	if _, err := Open(dir); !errors.Is(err, ErrInUse) {
		t.Fatalf("got %v", err)
	}
	must.OK(t, first.Close())
	must.OK(t, openLocal(t, dir).Close())
}

func TestKeyGroupsNeverChange(t *testing.T) {
	// CRC-32 of "123456789" is the standard check value, 0xCBF43926.
	if got := Group([]byte("123456789")); got != 0xCBF43926%KeyGroups {
		t.Errorf("got group %d", got)
	}
}
