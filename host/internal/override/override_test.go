package override

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/pipeline"
	"github.com/brume-edge/brume/host/internal/store"
	"github.com/brume-edge/brume/host/internal/store/savepoint"
)

const file = `
[input.in]
stdin = {}
[output.out]
from = "count"
stdout = {}
[actor.count]
from = "in"
wasm = "count.wasm"
key = "machine"
params = { limit = 3 }
`

func digestOfNode(t *testing.T, text, module string) string {
	p, problems := pipeline.Parse("p.toml", []byte(text), nil)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	return NodeDigest(p.Actors[0], module)
}

func golden(t *testing.T, version string) store.Store {
	saved, err := os.Open("testdata/" + version + ".savepoint")
	if err != nil {
		t.Fatal(err)
	}
	defer saved.Close()
	s := store.NewMemory()
	err = savepoint.Read(saved, func(key, value []byte) error {
		return s.Commit([]store.Change{{Key: bytes.Clone(key), Value: bytes.Clone(value)}})
	})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// The node's digest is part of the format: if it moved, an upgrade would end every swap.
func TestGolden(t *testing.T) {
	wasm := []byte("\x00asm\x01\x00\x00\x00")
	digest := fmt.Sprintf("%x", sha256.Sum256(wasm))
	want := Override{Node: digestOfNode(t, file, "the file's"), Parallelism: 4, Module: digest, Candidate: digest}
	s := golden(t, "v1")
	if got, err := Read(s, "count"); got != want || err != nil {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
	if got, err := ReadModule(s, "count", digest); !bytes.Equal(got, wasm) || err != nil {
		t.Errorf("got the module %q, %v", got, err)
	}
}

func TestOnlyTheNodesOwnChangesCount(t *testing.T) {
	first := digestOfNode(t, file, "a")
	if digestOfNode(t, strings.Replace(file, "stdout = {}", "drop = {}", 1)+"# A remark.\nparallelism = 1", "a") != first {
		t.Error("a remark, a default or another node has changed the digest")
	}
	if digestOfNode(t, file, "b") == first || digestOfNode(t, strings.Replace(file, "3", "4", 1), "a") == first {
		t.Error("another module or param has not changed the digest")
	}
	for _, option := range []string{`parallelism = 2`, `parallelism = "auto"`, `timeout = "1s"`, `sha256 = "` + strings.Repeat("0", 64) + `"`} {
		if digestOfNode(t, file+option, "a") == first {
			t.Errorf("%s has not changed the digest", option)
		}
	}
}
