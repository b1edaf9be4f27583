package override

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/internal/must"
)

func module(size int) (wasm []byte, digest string) {
	for i := range size {
		wasm = append(wasm, byte(i%251))
	}
	return wasm, fmt.Sprintf("%x", sha256.Sum256(wasm))
}

func commit(t *testing.T, s store.Store, changes ...store.Change) {
	t.Helper()
	must.OK(t, s.Commit(changes))
}

func TestGoldenPieces(t *testing.T) {
	wasm, digest := module(4010)
	s := golden(t, "v2")
	if got, err := ReadModule(s, "count", digest); !bytes.Equal(got, wasm) || err != nil {
		t.Errorf("got %d bytes: %v", len(got), err)
	}
	if err := CheckModules(s); err != nil {
		t.Error(err)
	}
	commit(t, s, store.Change{Key: pieceKey("count", digest, 1)})
	if err := CheckModules(s); err == nil || !strings.Contains(err.Error(), "does not match its digest") {
		t.Errorf("without a piece: %v", err)
	}
}

func TestRemovalLeavesNothing(t *testing.T) {
	for _, version := range []string{"v1", "v2"} {
		s := golden(t, version)
		o, _ := Read(s, "count")
		commit(t, s, append(ModuleRemoval(s, "count", o.Module), Override{}.Change("count"))...)
		if left, _, err := store.First(s, store.Prefix(store.Overrides.Key())); left != nil || err != nil {
			t.Errorf("%s: %q is left: %v", version, left, err)
		}
	}
}

func FuzzModule(f *testing.F) {
	wasm, digest := module(9)
	f.Add([]byte{piecesVersion, 0, 0, 0, 1}, append([]byte{piecesVersion}, wasm...))
	f.Add(append([]byte{wholeVersion}, wasm...), []byte{0})
	f.Fuzz(func(t *testing.T, head, piece []byte) {
		s := store.NewMemory()
		commit(t, s, store.Change{Key: Key("a", digest), Value: head},
			store.Change{Key: pieceKey("a", digest, 0), Value: piece})
		if got, err := ReadModule(s, "a", digest); err == nil &&
			(!bytes.Equal(got, wasm) || CheckEntry([]byte(digest), head) != nil) {
			t.Errorf("got %q", got)
		}
	})
}
