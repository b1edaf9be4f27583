package mesh

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/cluster/mesh/replica"
	"github.com/brume-edge/brume/host/internal/cluster/migrate/ownership"
	"github.com/brume-edge/brume/host/internal/state/store"
)

var (
	// stateKey holds the copy's replica.State, and packKey the pipeline itself.
	stateKey = append(store.Mesh.Key(), 's')
	packKey  = append(store.Mesh.Key(), 'p')

	// foreign is where a store stands that has data from outside the mesh: after a blank one, and before any other.
	foreign = replica.Position{Index: 1}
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
		return replica.State{Position: foreign}, nil
	}
	return replica.State{}, err
}

// checkCustody keeps the mesh from starting on a lone host's state while another host runs on the same.
func checkCustody(dir string) error {
	mark, err := ownership.Read(dir)
	if err == nil && mark.Check(dir) != nil {
		return fmt.Errorf("%s holds state that `brume migrate` has given to another host, "+
			"or has not finished bringing here; move that folder away", dir)
	}
	return err
}

func explainDamage(err error) error {
	if damage, ok := errors.AsType[*store.DamageError](err); ok {
		return fmt.Errorf(
			"%s is damaged (%w); check the disk, then delete %s, and this node will copy the pipeline from its peers",
			damage.Path, damage.Cause, filepath.Dir(damage.Path))
	}
	return err
}

// A write comes with the file of its snapshot, if it is one.
type write struct {
	replica.Write
	file *os.File
}

// writeAll is the only writer of the copy.
func (k *keeper) writeAll() {
	for {
		var w write
		select {
		case w = <-k.writes:
		case <-k.life.Done():
			return
		}
		var err error
		if w.Snapshot {
			err = k.install(w.file, w.State)
		} else {
			err = k.apply(w)
		}
		if err != nil {
			k.fail(explainDamage(err))
			return
		}
		k.do(func() {
			if w.State.Whole && !k.replica.Status().Whole && k.replica.Role() == replica.Follower {
				k.log.Info("this node's copy has caught up, and counts from now on")
			}
			k.replica.Stored()
		})
	}
}

func (k *keeper) apply(w write) (err error) {
	var changes []store.Change
	for _, e := range w.Entries {
		if changes, err = appendChanges(changes, e.Data); err != nil {
			return fmt.Errorf("commit %d of term %d cannot be read: %w", e.Position().Index, e.Term, err)
		}
	}
	if slices.ContainsFunc(changes, func(c store.Change) bool { return bytes.Equal(c.Key, packKey) }) {
		defer chans.Nudge(k.repacked)
	}
	return k.local.Commit(append(changes, store.Change{Key: stateKey, Value: w.State.Append(nil)}))
}

// setAside keeps a second name for a store with data from outside the mesh, which a snapshot is about to replace.
func (k *keeper) setAside() error {
	state, err := readState(k.local)
	if err != nil || state.Position != foreign {
		return err
	}
	path := filepath.Join(k.dir, store.FileName)
	aside := path + ".replaced"
	os.Remove(aside)
	k.log.Warn("this node had state that is not the mesh's; the mesh's takes its place, and it is kept as " + aside)
	return os.Link(path, aside)
}
