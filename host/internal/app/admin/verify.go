package admin

import (
	"fmt"

	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/runtime/engine"
	"github.com/brume-edge/brume/host/internal/runtime/manifest"
	"github.com/brume-edge/brume/host/internal/state/outbox"
	"github.com/brume-edge/brume/host/internal/state/override"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// Verify checks that every entry parses, and returns how many there are. What is in
// a position is known only to the component that wrote it.
func Verify(s store.Reader) (entries int64, err error) {
	if _, err := manifest.Load(s); err != nil {
		return 0, fmt.Errorf("the manifest cannot be read: %w", err)
	}
	err = store.Each(s, store.Range{}, func(key, value []byte) error {
		entries++
		if err := check(key, value); err != nil {
			return fmt.Errorf("the entry %.80q cannot be read: %w", key, err)
		}
		return nil
	})
	if err == nil {
		err = override.CheckModules(s)
	}
	return entries, err
}

func check(key, value []byte) (err error) {
	_, rest, ofNode := store.CutNode(key)
	switch space := store.Space(key[0]); {
	case space == store.Manifests && len(key) == 1, space == store.Mesh:
	case space == store.DeadLetters:
		_, _, err = store.ParseDeadLetter(key, value)
	case space == store.LetterIndex:
		err = outbox.CheckLetterIndex(key, value)
	case space == store.Undo:
		err = store.CheckUndo(value)
	case !ofNode:
		err = wire.ErrMalformed
	case space == store.Positions, space == store.Receipts:
	case space == store.Overrides:
		err = override.CheckEntry(rest, value)
	case space == store.Outbox:
		err = outbox.CheckChunk(rest, value)
	case space == store.Cursors:
		err = outbox.CheckCursor(rest, value)
	default:
		var known bool
		if known, err = engine.CheckEntry(space, rest, value); !known {
			err = fmt.Errorf("its kind, %q, is from a newer Brume; upgrade this one", key[0])
		}
	}
	return err
}
