package fleet

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/app/admin"
	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/connector/file"
	"github.com/brume-edge/brume/host/internal/runtime/manifest"
	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/internal/must"
)

const earlier = `
[input.in]
file = { paths = ["readings.jsonl"] }
key = "machine"

[actor.same]
from = ["in"]
use = "detect"
params = { fields = ["door"] }

[actor.rekeyed]
from = ["in"]
use = "detect"
key = "line"
params = { fields = ["door"] }

[actor.first]
from = ["in"]
use = "detect"
params = { fields = ["door"] }

[output.out]
from = ["same", "rekeyed", "first"]
file = { path = "results.jsonl" }
`

var later = strings.NewReplacer(`"line"`, `"door"`, "first", "second").Replace(earlier) + `
[actor.added]
from = ["in"]
use = "detect"
params = { fields = ["door"] }
`

// A dying store takes only so many commits.
type dying struct {
	store.Store
	commits int
}

var errDied = errors.New("the power is cut")

func (d *dying) Commit(changes []store.Change) error {
	if d.commits--; d.commits < 0 {
		return errDied
	}
	return d.Store.Commit(changes)
}

func stateOf(t *testing.T, s store.Reader, node string) (all []byte) {
	must.OK(t, store.Each(s, store.Prefix(store.Keyed.Of(node)), func(key, value []byte) error {
		_, rest, _ := store.CutNode(key)
		all = append(append(all, rest...), value...)
		return nil
	}))
	return all
}

func TestMendingOutlastsACrashAtEachCommit(t *testing.T) {
	t.Chdir(t.TempDir())
	a := app.New(app.Options{
		Connectors: connector.NewRegistry(file.Input(), file.Output()), Log: slog.New(slog.DiscardHandler),
	})
	defer a.Close()
	load := func(text string) *app.Pipeline {
		must.OK(t, os.WriteFile("p.toml", []byte(text), 0o600))
		return must.Get(a.Load(t.Context(), "p.toml"))(t)
	}
	var readings []byte
	run := func(p *app.Pipeline, s store.Store, n int, door bool) {
		for i := range n { // The state must be more than one commit of restoreSnapshot.
			readings = fmt.Appendf(readings, `{"machine":"m%d","line":"%0900d","door":%t}`+"\n", i%7, i, door)
		}
		must.OK(t, os.WriteFile("readings.jsonl", readings, 0o600))
		must.OK(t, p.RunOn(t.Context(), ".", s, nil))
	}
	tried := store.NewMemory()
	run(load(earlier), tried, 1500, false)
	rekeyed := stateOf(t, tried, "rekeyed")

	next := load(later)
	before, _, err := survey(tried)
	must.OK(t, err)
	must.OK(t, writeSnapshot("snapshot", tried, next))
	must.Get(admin.Drop(tried, "rekeyed"))(t)
	must.OK(t, rename(tried, "first", "second"))
	run(next, tried, 10, true)

	old := load(earlier)
	defer old.Close()
	for commits := 0; ; commits++ {
		s := store.NewMemory()
		must.OK(t, store.Each(tried, store.Range{}, func(key, value []byte) error {
			return s.Commit([]store.Change{{Key: bytes.Clone(key), Value: bytes.Clone(value)}})
		}))
		crash := mend(&dying{s, commits}, old, before, "snapshot")
		must.OK(t, mend(s, old, before, "snapshot"))
		for node, want := range map[string][]byte{
			"rekeyed": rekeyed, "same": stateOf(t, tried, "same"), "first": stateOf(t, tried, "second"), "added": nil,
		} {
			if !bytes.Equal(stateOf(t, s, node), want) {
				t.Errorf("after a crash at commit %d, %s has the wrong state", commits, node)
			}
		}
		problems, err := must.Get(manifest.Load(s))(t).Update(s, old.Spec, old.Actors, a.StateCommands(old.Spec))
		must.OK(t, errors.Join(err, problems.Err()))
		if !errors.Is(crash, errDied) {
			must.OK(t, crash)
			must.Equal(t, commits, 5)
			return
		}
	}
}
