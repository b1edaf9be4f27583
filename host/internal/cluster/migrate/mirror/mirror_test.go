package mirror

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/internal/must"
)

func contents(t *testing.T, s store.Reader) map[string]string {
	all := map[string]string{}
	must.OK(t, s.Scan(store.Range{}, func(key, value []byte) bool {
		all[string(key)] = string(value)
		return true
	}))
	return all
}

// send takes one chunk through its encoding.
func send(t *testing.T, from *Source, to *Copy) (whole bool, err error) {
	chunk, err := from.Next()
	must.OK(t, err)
	chunk, err = Decode(chunk.Encode())
	must.OK(t, err)
	return chunk.Whole, to.Apply(chunk)
}

func set(key, value string) []store.Change {
	return []store.Change{{Key: []byte(key), Value: []byte(value)}}
}

func TestACopyFollowsRandomCommits(t *testing.T) {
	for seed := range uint64(5) {
		random := rand.New(rand.NewPCG(seed, 0))
		source, copied := &Source{Store: store.NewMemory()}, &Copy{Store: store.NewMemory()}
		commit := func(n int) {
			changes := make([]store.Change, n)
			for i := range changes {
				if changes[i].Key = fmt.Append(nil, random.IntN(300)); random.IntN(3) > 0 {
					changes[i].Value = bytes.Repeat([]byte{byte(random.Uint32())}, 1+random.IntN(40_000))
				}
			}
			must.OK(t, source.Commit(changes))
		}
		commit(600)
		source.Begin()
		chunks := 0
		for wholes := 0; wholes < 4; chunks++ {
			for range random.IntN(3) {
				commit(random.IntN(50))
			}
			whole, err := send(t, source, copied)
			if must.OK(t, err); !whole {
				continue
			}
			if wholes++; !maps.Equal(contents(t, source), contents(t, copied.Store)) {
				t.Fatalf("seed %d: the copy differs", seed)
			}
		}
		if must.OK(t, copied.Verify()); chunks < 7 {
			t.Errorf("seed %d: only %d chunks", seed, chunks)
		}
	}
}

func TestADifferenceIsFound(t *testing.T) {
	source, copied := &Source{Store: store.NewMemory()}, &Copy{Store: store.NewMemory()}
	must.OK(t, source.Commit(set("a", "1")))
	source.Begin()
	_, err := send(t, source, copied)
	must.OK(t, err)

	must.OK(t, source.Commit(set("a", "2")))
	_, err = source.Next() // It is lost.
	must.OK(t, err)
	if _, err = send(t, source, copied); err == nil || !strings.Contains(err.Error(), "but the source has") {
		t.Errorf("a lost chunk: %v", err)
	}
	must.OK(t, copied.Verify())
	must.OK(t, copied.Store.Commit(set("a", "3")))
	if copied.Verify() == nil {
		t.Error("a changed entry reads back")
	}
}

func TestTheKeysToSendAreBounded(t *testing.T) {
	source := &Source{Store: store.NewMemory()}
	source.Begin()
	_, err := source.Next()
	must.OK(t, err)
	must.OK(t, source.Commit(set("passing", "1")))
	if must.OK(t, source.Commit([]store.Change{{Key: []byte("passing")}})); source.staleSize != 0 {
		t.Errorf("a key that came and went takes %d bytes", source.staleSize)
	}
	source.staleSize = maxStale
	must.OK(t, source.Commit(set("one more", "1")))
	if _, err := source.Next(); !errors.Is(err, ErrOutrun) || contents(t, source)["one more"] != "1" {
		t.Errorf("past the bound: %v, with %v", err, contents(t, source))
	}
}

func golden(t testing.TB) []byte { return must.Read(t, "testdata/v1.parcel") }

// Hosts of different versions must agree on the digest too.
func TestGoldenChunk(t *testing.T) {
	chunk, err := Decode(golden(t))
	must.OK(t, err)
	copied := &Copy{Store: store.NewMemory()}
	if must.OK(t, copied.Apply(chunk)); !chunk.Whole ||
		!maps.Equal(contents(t, copied.Store), map[string]string{"a": "one", "b": "two"}) {
		t.Errorf("got %+v", chunk)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(golden(f))
	f.Fuzz(func(t *testing.T, data []byte) {
		if p, err := Decode(data); err == nil {
			if again, err := Decode(p.Encode()); err != nil || !reflect.DeepEqual(again, p) {
				t.Errorf("%+v came back as %+v (%v)", p, again, err)
			}
		}
	})
}
