package admin

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/runtime/manifest"
	"github.com/brume-edge/brume/host/internal/state/outbox"
	"github.com/brume-edge/brume/host/internal/state/savepoint"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// A Purpose says what else may have run from a savepoint's state, and so which identities are safe to keep.
type Purpose string

const (
	// Restore allows that the original ran on. Inputs keep their identities, and so their queues at
	// a broker. Outputs get new ones, since the numbers after the savepoint's may have been used.
	Restore Purpose = "restore"
	// Move is the user's word that nothing else has run from that state, or will. Every identity is kept.
	Move Purpose = "move"
	// Copy runs beside the original, so no identity is kept.
	Copy Purpose = "copy"
)

var errInterrupted = errors.New("interrupted; the store is as it was")

// An Importer says how to import a savepoint.
type Importer struct {
	Purpose Purpose
	// Replace allows that the old store has data or is damaged.
	Replace bool
	// Connectors is not needed for a Move.
	Connectors *connector.Registry
}

// Import makes the store in dir hold a savepoint and nothing else, or leaves it as it is.
func (im Importer) Import(ctx context.Context, dir string, from io.Reader) (entries int64, err error) {
	approve := func(old store.Reader) error {
		used := false
		err := old.Scan(store.Range{}, func(key, _ []byte) bool {
			used = store.Space(key[0]) != store.Manifests && store.Space(key[0]) != store.Cursors
			return !used
		})
		if used {
			return refuse("the store in %s has data; add --replace to discard it, perhaps after an export", dir)
		}
		return err
	}
	if im.Replace {
		approve = nil
	}
	_, absent := os.Stat(dir)
	err = store.Replace(dir, approve, func(w *store.Loader) error {
		if err := savepoint.Read(from, func(key, value []byte) error {
			// The sender may have reused its message IDs since, so an old receipt could drop a new message.
			if im.Purpose != Move && bytes.HasPrefix(key, store.Receipts.Key()) {
				return nil
			}
			return put(ctx, w, key, value)
		}); err != nil {
			return err
		}
		loaded, err := w.Store()
		if err == nil {
			err = store.RollBack(loaded, loaded.Commit)
		}
		if err != nil {
			return err
		}
		if entries, err = Verify(loaded); err != nil || im.Purpose == Move {
			return err
		}
		return im.forkIdentities(loaded, w)
	})
	if err != nil && absent != nil {
		os.Remove(dir) // Only if it is empty.
	}
	return entries, err
}

func (im Importer) forkIdentities(loaded store.Reader, w *store.Loader) error {
	m, err := manifest.Load(loaded)
	if err != nil {
		return err
	}
	m.Fork(im.Purpose == Restore)
	for name, node := range m.Nodes {
		capabilities := im.Connectors.Capabilities(connector.KindOutput, node.Uses)
		if node.Kind != manifest.Output || !capabilities.PositionPerIdentity {
			continue
		}
		key := store.Cursors.Of(name)
		cursor, err := loaded.Get(key)
		if cursor != nil {
			if cursor, err = outbox.WithoutPosition(cursor); err == nil {
				err = w.Put(key, cursor)
			}
		}
		if err != nil {
			return err
		}
	}
	change := m.Change()
	return w.Put(change.Key, change.Value)
}
