package mesh

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/internal/must"
)

var someChanges = []store.Change{{Key: []byte("kept"), Value: []byte{1, 2}}, {Key: []byte("gone")}}

// golden is an envelope around encoded changes.
func golden(t testing.TB) []byte { return must.Read(t, "testdata/version1.bin") }

func TestVersion1StillReads(t *testing.T) {
	name, body, err := openEnvelope(golden(t))
	if err != nil || name != "press" {
		t.Fatalf("got %q, %v", name, err)
	}
	if changes, err := appendChanges(nil, body); err != nil || !reflect.DeepEqual(changes, someChanges) {
		t.Errorf("got %q, %v", changes, err)
	}
	if got := append(envelope("press", 0), encodeChanges(someChanges)...); !bytes.Equal(got, golden(t)) {
		t.Errorf("it is now written as %q", got)
	}
}

func FuzzFrames(f *testing.F) {
	f.Add(golden(f))
	f.Fuzz(func(t *testing.T, b []byte) {
		name, body, err := openEnvelope(b)
		if err != nil {
			return
		}
		if !bytes.Equal(append(envelope(name, 0), body...), b) {
			t.Fatalf("it opens as %q and %q", name, body)
		}
		if changes, err := appendChanges(nil, body); err == nil {
			again, err := appendChanges(nil, encodeChanges(changes))
			if err != nil || !reflect.DeepEqual(again, changes) {
				t.Fatalf("%q became %q, %v", changes, again, err)
			}
		}
	})
}
