package admin

import (
	"cmp"
	"slices"

	"github.com/brume-edge/brume/host/internal/state/store"
)

// name lists the key that has an entry of the space Keyed as gone, once.
func (s *Salvager) name(keyed []byte) {
	if node, rest, _ := store.CutNode(keyed); len(rest) > 0 && !s.named[string(keyed)] {
		s.named[string(keyed)] = true
		s.Gone("%s: the state of key %q", node, rest[1:])
	}
}

// dropPartialKeys drops the keys whose collections may not be whole, or that may have missed a part of a commit.
func (s *Salvager) dropPartialKeys() error {
	return s.each(store.Keyed.Key(), func(key, value []byte) error {
		state, _ := store.ParseKeyState(value, nil)
		node, rest, _ := store.CutNode(key)
		collections := store.Prefix(store.AppendScoped(store.Collections.Of(string(node)), rest[1:]))
		if !slices.ContainsFunc(s.losses, func(l store.Loss) bool {
			stale := l.InLog && l.Keys.Holds(key) && !l.Superseded(key)
			return !unbounded(l) && (stale || state.Collections && l.Touches(collections))
		}) {
			return nil
		}
		s.name(key)
		return s.edit(store.Change{Key: key})
	})
}

// dropOrphans names the keys that have left a trace but no state, and removes their collections.
func (s *Salvager) dropOrphans() error {
	orphan := func(keyed []byte) (bool, error) {
		value, err := s.store.Get(keyed)
		if value != nil || err != nil {
			return false, err
		}
		s.name(keyed)
		return true, nil
	}
	for _, l := range s.losses {
		for _, key := range l.Dropped {
			if store.Space(key[0]) != store.Keyed {
				continue
			}
			if _, err := orphan(key); err != nil {
				return err
			}
		}
	}
	return cmp.Or(s.each(store.Timers.Key(), func(entry, _ []byte) error {
		node, rest, _ := store.CutNode(entry)
		_, key, _ := store.CutTime(rest[1:])
		_, err := orphan(store.AppendKeyedKey(store.Keyed.Of(string(node)), key))
		return err
	}), s.each(store.Collections.Key(), func(entry, _ []byte) error {
		node, rest, _ := store.CutNode(entry)
		key, _, _ := store.CutScoped(rest)
		if lost, err := orphan(store.AppendKeyedKey(store.Keyed.Of(string(node)), key)); !lost {
			return err
		}
		return s.edit(store.Change{Key: entry})
	}))
}
