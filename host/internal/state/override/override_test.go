package override

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/state/savepoint"
	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/internal/must"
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

func nodeOf(t *testing.T, text string) *pipeline.Actor {
	p, problems := pipeline.Parser{}.Parse("p.toml", []byte(text))
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	return p.Actors[0]
}

func golden(t *testing.T, version string) store.Store {
	saved, err := os.Open("testdata/" + version + ".savepoint")
	must.OK(t, err)
	defer saved.Close()
	s := store.NewMemory()
	err = savepoint.Read(saved, func(key, value []byte) error {
		return s.Commit([]store.Change{{Key: bytes.Clone(key), Value: bytes.Clone(value)}})
	})
	must.OK(t, err)
	return s
}

// The digests are part of the format: if they moved, an upgrade would end every swap.
func TestGolden(t *testing.T) {
	wasm := []byte("\x00asm\x01\x00\x00\x00")
	digest := fmt.Sprintf("%x", sha256.Sum256(wasm))
	for _, version := range []string{"v1", "v3"} {
		s := golden(t, version)
		stored, err := Read(s, "count")
		if got := stored.Under(nodeOf(t, file), "the file's"); got.Parallelism != 4 || got.Module != digest ||
			got.Candidate != digest || err != nil {
			t.Errorf("%s: got %+v, %v", version, got, err)
		}
		if got := stored.Under(nodeOf(t, file+"parallelism = 2"), "another"); !got.Empty() {
			t.Errorf("%s: under another module and parallelism, got %+v", version, got)
		}
		if got, err := ReadModule(s, "count", digest); !bytes.Equal(got, wasm) || err != nil {
			t.Errorf("%s: got the module %q, %v", version, got, err)
		}
	}
}

func TestEachChangeLastsUntilTheFileSaysOtherwise(t *testing.T) {
	o := Override{}.Under(nodeOf(t, file), "a")
	o.Module, o.Parallelism = "swapped", 4
	for _, c := range []struct {
		text, module    string
		swapped, scaled bool
	}{
		{file + "# A remark.\nparallelism = 1", "a", true, true},
		{strings.Replace(file, "3", "4", 1) + `timeout = "1s"`, "a", true, true},
		{file, "b", false, true},
		{file + `sha256 = "` + strings.Repeat("0", 64) + `"`, "a", false, true},
		{file + `parallelism = 2`, "a", true, false},
		{file + `parallelism = "auto"`, "a", true, false},
	} {
		if got := o.Under(nodeOf(t, c.text), c.module); (got.Module != "") != c.swapped ||
			(got.Parallelism != 0) != c.scaled {
			t.Errorf("with the module %s, got %+v from%s", c.module, got, c.text)
		}
	}
}
