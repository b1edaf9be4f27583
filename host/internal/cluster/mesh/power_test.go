package mesh

import (
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/brume-edge/brume/host/internal/base/disk/disktest"
	"github.com/brume-edge/brume/host/internal/cluster/mesh/replica"
	"github.com/brume-edge/brume/host/internal/state/savepoint"
	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/host/internal/state/store/storetest"
	"github.com/brume-edge/brume/internal/must"
)

// A confirmed is what a copy held, with its replica.State, when a write was reported as stored after so many calls.
type confirmed struct {
	calls   int
	content storetest.Model
}

// writeCopy takes a copy from imported state through snapshots, commits and being set aside.
func writeCopy(t *testing.T, d *disktest.Disk, dir string, rng *rand.Rand) []confirmed {
	opener, workload := store.Disk{FS: d, Buffer: storetest.Buffer}, &storetest.Workload{Rand: rng}
	rm := &replicaManager{ctx: t.Context(), log: slog.New(slog.DiscardHandler), local: must.Get(opener.Open(dir))(t)}
	history := []confirmed{{0, storetest.Model{}}}
	confirm := func(content storetest.Model) { history = append(history, confirmed{d.Calls(), content}) }
	own := workload.Next()
	content := storetest.Model{}.With(own)
	must.OK(t, rm.local.Commit(own))
	confirm(content)

	// The owner's copy makes the commits, and gives the snapshots.
	owner, content := store.NewMemory(), storetest.Model{}
	state := replica.State{Promise: replica.Promise{Term: 1, Owner: "a"}, Position: replica.Position{Term: 1}}
	for step := range 24 {
		if step == 16 {
			must.OK(t, rm.local.Close())
			must.OK(t, opener.SetAside(dir, brokenSuffix))
			confirm(storetest.Model{})
			rm.local = must.Get(opener.Open(dir))(t)
		}
		var w write
		for range 1 + rng.IntN(3) {
			changes := workload.Next()
			e := replica.Entry{Prev: state.Position, Term: 1, Data: encodeChanges(changes)}
			w.Entries, state.Position, content = append(w.Entries, e), e.Position(), content.With(changes)
			must.OK(t, owner.Commit(changes))
		}
		if w.Snapshot = step%8 == 0; w.Snapshot {
			w.Entries, w.file = nil, must.Get(tempFile(t.TempDir()))(t)
			must.OK(t, owner.Commit([]store.Change{{Key: stateKey, Value: replica.State{Whole: true}.Append(nil)}}))
			must.OK(t, savepoint.WriteCopy(w.file, owner))
		}
		w.State = state
		must.OK(t, rm.store(w))
		confirm(content.With([]store.Change{{Key: stateKey, Value: state.Append(nil)}}))
	}
	must.OK(t, rm.local.Close())
	return history
}

func TestNoPowerCutLosesWhatACopyConfirmed(t *testing.T) {
	t.Parallel()
	for seed := range disktest.Seeds {
		dir, rng := t.TempDir(), rand.New(rand.NewPCG(seed, 0))
		d := must.Get(disktest.New(dir))(t)
		history := writeCopy(t, d, dir, rng)
		importedContent := history[1].content
		for call, cut := range d.Cuts(0, rng, t.TempDir()) {
			for len(history) > 1 && history[1].calls <= call {
				history = history[1:]
			}
			// The position is a part of the content, so the two must be of the same write.
			got, err := storetest.Reopen(cut)
			underWay := history[min(1, len(history)-1)]
			if err != nil || !maps.Equal(got, history[0].content) && !maps.Equal(got, underWay.content) {
				t.Fatalf("seed %d, cut before call %d: it holds neither the last write that it confirmed nor the "+
					"next (%v)", seed, call, err)
			}
			if got[string(stateKey)] != "" {
				kept := filepath.Join(cut, store.FileName+replacedSuffix)
				other := t.TempDir()
				must.OK(t, os.Rename(kept, filepath.Join(other, store.FileName)))
				must.Equal(t, must.Get(storetest.Reopen(other))(t), importedContent)
			}
		}
		t.Log(d.Calls()+1, "cuts")
	}
}
