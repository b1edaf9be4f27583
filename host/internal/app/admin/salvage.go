package admin

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/brume-edge/brume/host/internal/runtime/engine"
	"github.com/brume-edge/brume/host/internal/runtime/manifest"
	"github.com/brume-edge/brume/host/internal/state/outbox"
	"github.com/brume-edge/brume/host/internal/state/override"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// A Salvager makes the entries that could be read of a damaged store agree with each other again.
// Where a key has lost a part of its state, it drops the rest, so that the key starts afresh.
type Salvager struct {
	// Gone is told, in a line, of each thing that is lost.
	Gone func(format string, args ...any)

	ctx    context.Context
	store  store.Store
	losses []store.Loss
	// named has the entries of the space Keyed that Gone has been told of.
	named map[string]bool
	// edits wait for a commit.
	edits []store.Change
}

// Mend is for store.Disk.Salvage.
func (s *Salvager) Mend(ctx context.Context, salvaged store.Store, losses []store.Loss) error {
	s.ctx, s.store, s.losses, s.named = ctx, salvaged, losses, map[string]bool{}
	for _, step := range []func() error{
		s.dropMalformed, func() error { return store.RollBack(s.store, s.store.Commit) },
		s.describeLosses, s.dropPartialKeys, s.dropOrphans, s.index, s.closeGaps, s.dropBrokenOverrides,
	} {
		if err := cmp.Or(step(), s.flush()); err != nil {
			return err
		}
	}
	was, err := store.Detach(s.store)
	if was {
		s.Gone("the store's place in its mesh; if the member rejoins while its peers have theirs, it gives way to them")
	}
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

func (s *Salvager) dropMalformed() error {
	return s.each(nil, func(key, value []byte) error {
		why := check(key, value)
		if why == nil {
			return nil
		}
		s.Gone("the entry %.80q, which cannot be read: %v", key, why)
		s.losses = append(s.losses, store.Loss{
			Keys: store.Range{From: bytes.Clone(key), To: append(bytes.Clone(key), 0)},
		})
		return s.edit(store.Change{Key: key})
	})
}

// index makes the indexes again. That of the dead letters is made at the next start.
func (s *Salvager) index() error {
	for _, space := range []store.Space{store.Timers, store.SeenOrder, store.LetterIndex} {
		if err := s.remove(space.Key()); err != nil {
			return err
		}
	}
	add := func(key, value []byte) error { return s.edit(engine.IndexEntries(key, value)...) }
	return s.each(store.Keyed.Key(), add)
}

func (s *Salvager) closeGaps() error {
	m, err := manifest.Load(s.store)
	if err != nil {
		return err
	}
	outputs := map[string]bool{}
	for name, node := range m.Nodes {
		if node.Kind == manifest.Output {
			outputs[name] = true
		}
	}
	// The manifest may be among what is lost.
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

func (s *Salvager) dropBrokenOverrides() error {
	if !s.touched(store.Overrides.Key()) && override.CheckModules(s.store) == nil {
		return nil
	}
	s.Gone("any swaps and rescalings, so the pipeline file counts again")
	return s.remove(store.Overrides.Key())
}
