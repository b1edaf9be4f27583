package admin

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/brume-edge/brume/host/internal/runtime/engine"
	"github.com/brume-edge/brume/host/internal/state/outbox"
	"github.com/brume-edge/brume/host/internal/state/override"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// A Salvager makes the entries that could be read of a damaged store agree with each other again.
// Where a key has lost a part of its state, it drops the rest, so that the key starts afresh and gives no wrong result.
type Salvager struct {
	// Gone is told, in a line, of each thing that is lost.
	Gone func(format string, args ...any)

	ctx    context.Context
	store  store.Store
	losses []store.Loss
	// edits wait for a commit.
	edits []store.Change
}

// Mend is for store.Disk.Salvage.
func (s *Salvager) Mend(ctx context.Context, salvaged store.Store, losses []store.Loss) error {
	s.ctx, s.store, s.losses = ctx, salvaged, losses
	for _, step := range []func() error{
		s.dropMalformed, func() error { return store.RollBack(s.store, s.store.Commit) },
		s.describeLosses, s.dropPartialKeys, s.dropOrphans, s.index, s.closeGaps, s.dropBrokenModules,
	} {
		if err := cmp.Or(step(), s.flush()); err != nil {
			return err
		}
	}
	_, err := store.Detach(s.store)
	if err == nil {
		_, err = Verify(s.store)
	}
	return err
}

// edit changes the store, some time before the present step ends. A local store allows that within a scan.
func (s *Salvager) edit(changes ...store.Change) error {
	for _, c := range changes {
		s.edits = append(s.edits, store.Change{Key: bytes.Clone(c.Key), Value: bytes.Clone(c.Value)})
	}
	if len(s.edits) < 64 {
		return nil
	}
	return s.flush()
}

func (s *Salvager) flush() error {
	edits := s.edits
	if s.edits = nil; s.ctx.Err() != nil {
		return errInterrupted
	}
	return s.store.Commit(edits)
}

func (s *Salvager) each(prefix []byte, visit func(key, value []byte) error) error {
	return store.Each(s.store, store.Prefix(prefix), visit)
}

func (s *Salvager) remove(prefix []byte) error {
	return s.each(prefix, func(key, _ []byte) error { return s.edit(store.Change{Key: key}) })
}

func (s *Salvager) has(key []byte) (bool, error) {
	value, err := s.store.Get(key)
	return value != nil, err
}

func overlap(a, b store.Range) bool {
	return (a.To == nil || bytes.Compare(b.From, a.To) < 0) && (b.To == nil || bytes.Compare(a.From, b.To) < 0)
}

// touched reports whether a loss outside the log can have had keys with a prefix.
func (s *Salvager) touched(prefix []byte) bool {
	return slices.ContainsFunc(s.losses, func(l store.Loss) bool {
		return !l.InLog && overlap(l.Keys, store.Prefix(prefix))
	})
}

func (s *Salvager) dropMalformed() error {
	return s.each(nil, func(key, value []byte) error {
		if check(key, value) == nil {
			return nil
		}
		s.losses = append(s.losses, store.Loss{
			Keys: store.Range{From: bytes.Clone(key), To: append(bytes.Clone(key), 0)},
		})
		return s.edit(store.Change{Key: key})
	})
}

// contents says what a user loses with each space, apart from those that are listed more exactly or made again.
var contents = map[store.Space]string{
	store.Manifests:   "the store's identity, so brokers will take this for a new client",
	store.DeadLetters: "some dead letters",
	store.Overrides:   "swaps or rescalings, so the pipeline file counts again",
	store.Positions:   "inputs' positions, so files and topics may be read again from their start",
	store.Receipts:    "MQTT receipts, so the last messages may count twice",
	store.Watermarks:  "watermarks, so late records may open windows again",
	store.SeenIDs:     "some ids of dedupe, so their repeats will pass",
	store.Keyed:       "the state of some keys; those that can be named follow",
	store.Held:        `some records that waited for order = "time"`,
	store.Cursors:     "outputs' progress, so records may be sent again",
	store.Undo:        "how to undo a step that a crash cut short, so some of its results may repeat",
}

func (s *Salvager) describeLosses() error {
	for _, space := range slices.Sorted(maps.Keys(contents)) {
		if s.touched(space.Key()) {
			s.Gone("%s", contents[space])
		}
	}
	for _, l := range s.losses {
		if l.InLog {
			s.Gone("a part of the latest commits, in %s; keys that these changed may have an earlier state",
				filepath.Base(l.Path))
		}
	}
	return nil
}

// scoped returns where the collections of an entry of the space Keyed are.
func scoped(keyed []byte) []byte {
	node, rest, _ := store.CutNode(keyed)
	return store.AppendScoped(store.Collections.Of(string(node)), rest[1:])
}

// dropPartialKeys drops the keys whose collections are not whole.
func (s *Salvager) dropPartialKeys() error {
	return s.each(store.Keyed.Key(), func(key, value []byte) error {
		if state, _ := store.ParseKeyState(value, nil); !state.Collections || !s.touched(scoped(key)) {
			return nil
		}
		s.losses = append(s.losses, store.Loss{Keys: store.Range{To: []byte{}}, Dropped: [][]byte{bytes.Clone(key)}})
		return s.edit(store.Change{Key: key})
	})
}

// dropOrphans names the keys that have left a trace but no state, and removes their collections.
func (s *Salvager) dropOrphans() error {
	named := map[string]bool{}
	orphan := func(node, key []byte) (bool, error) {
		keyed := store.AppendKeyedKey(store.Keyed.Of(string(node)), key)
		has, err := s.has(keyed)
		if !has && err == nil && !named[string(keyed)] {
			named[string(keyed)] = true
			s.Gone("%s: the state of key %q", node, key)
		}
		return !has, err
	}
	for _, l := range s.losses {
		for _, key := range l.Dropped {
			if node, rest, _ := store.CutNode(key); store.Space(key[0]) == store.Keyed && len(rest) > 0 {
				if _, err := orphan(node, rest[1:]); err != nil {
					return err
				}
			}
		}
	}
	return cmp.Or(s.each(store.Timers.Key(), func(entry, _ []byte) error {
		node, rest, _ := store.CutNode(entry)
		_, key, _ := store.CutTime(rest[1:])
		_, err := orphan(node, key)
		return err
	}), s.each(store.Collections.Key(), func(entry, _ []byte) error {
		node, rest, _ := store.CutNode(entry)
		key, _, _ := store.CutScoped(rest)
		if lost, err := orphan(node, key); !lost || err != nil {
			return err
		}
		return s.edit(store.Change{Key: entry})
	}))
}

// index makes the indexes again. That of the dead letters is made at the next start.
func (s *Salvager) index() error {
	for _, space := range []store.Space{store.Timers, store.SeenOrder, store.LetterIndex} {
		if err := s.remove(space.Key()); err != nil {
			return err
		}
	}
	add := func(key, value []byte) error { return s.edit(engine.IndexEntries(key, value)...) }
	return cmp.Or(s.each(store.Keyed.Key(), add), s.each(store.SeenIDs.Key(), add))
}

func (s *Salvager) closeGaps() error {
	outputs := map[string]bool{}
	for _, space := range []store.Space{store.Outbox, store.Cursors} {
		if err := s.each(space.Key(), func(key, _ []byte) error {
			node, _, _ := store.CutNode(key)
			outputs[string(node)] = true
			return nil
		}); err != nil {
			return err
		}
	}
	for _, output := range slices.Sorted(maps.Keys(outputs)) {
		gaps, err := outbox.CloseGaps(s.store, output, s.losses, s.edit)
		if err != nil {
			return fmt.Errorf("output %s: %w", output, err)
		}
		for _, gap := range gaps {
			s.Gone("%s: %s", output, gap)
		}
	}
	return nil
}

func (s *Salvager) dropBrokenModules() error {
	if override.CheckModules(s.store) == nil {
		return nil
	}
	return s.remove(store.Overrides.Key())
}
