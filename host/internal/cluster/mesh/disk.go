package mesh

import (
	"bytes"
	"fmt"
	"os"
	"slices"

	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/cluster/mesh/replica"
	"github.com/brume-edge/brume/host/internal/cluster/migrate/ownership"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// A store that is replaced is kept with a suffix if it was imported or is damaged, but only the last of each kind.
const replacedSuffix, brokenSuffix = ".replaced", ".broken"

var (
	// stateKey holds the copy's replica.State, and packKey the pipeline itself.
	stateKey = append(store.Mesh.Key(), 's')
	packKey  = append(store.Mesh.Key(), 'p')

	// imported is the position of a store that was filled outside the mesh: after an empty one, and before any other.
	imported = replica.Position{Index: 1}
)

func readState(s store.Reader) (replica.State, error) {
	value, err := s.Get(stateKey)
	if value != nil {
		return replica.DecodeState(value)
	}
	var key []byte
	if err == nil {
		key, _, err = store.First(s, store.Range{})
	}
	if key != nil {
		return replica.State{Position: imported}, nil
	}
	return replica.State{}, err
}

// checkOwnership refuses state that has been migrated to another host, which may be running on it.
func checkOwnership(dir string) error {
	mark, err := ownership.Read(dir)
	if err == nil && mark.Check(dir) != nil {
		return fmt.Errorf("%s holds state that `brume migrate` has given to another host, "+
			"or has not finished bringing here; move that folder away", dir)
	}
	return err
}

// A write comes with the file of its snapshot, if it is one.
type write struct {
	replica.Write
	file *os.File
}

// writeAll is the only writer of the copy.
func (rm *replicaManager) writeAll() {
	for {
		var w write
		select {
		case w = <-rm.writes:
		case <-rm.ctx.Done():
			return
		}
		if err := rm.store(w); err != nil {
			rm.fail(err)
			return
		}
		var spools []*spool
		rm.do(func() {
			if w.State.Whole && !rm.replica.Status().Whole && rm.replica.Role() == replica.Follower {
				rm.log.Info("this node's copy has caught up, and counts from now on")
			}
			rm.replica.Stored()
			spools = rm.spools
		})
		chans.Nudge(rm.written)
		for _, s := range spools {
			s.add(w.Write)
		}
	}
}

// store makes a write durable, all or nothing.
func (rm *replicaManager) store(w write) (err error) {
	if w.Snapshot {
		return rm.install(w.file, w.State)
	}
	var changes []store.Change
	for _, e := range w.Entries {
		if changes, err = appendChanges(changes, e.Data); err != nil {
			return fmt.Errorf("commit %d of term %d cannot be read: %w", e.Position().Index, e.Term, err)
		}
	}
	if slices.ContainsFunc(changes, func(c store.Change) bool { return bytes.Equal(c.Key, packKey) }) {
		defer chans.Nudge(rm.packChanged)
	}
	return rm.local.Commit(append(changes, store.Change{Key: stateKey, Value: w.State.Append(nil)}))
}
