package engine

import (
	"slices"

	"github.com/brume-edge/brume/host/internal/state/store"
)

// seenIDs is one input's part of the space SeenIDs, with its uncommitted changes. Ids are never scanned in order, so
// the changes are kept in maps, where nil means deleted.
type seenIDs struct {
	store store.Reader
	// open has the changes since the last cut, and committing those of a cut that is not committed yet.
	open, committing map[string][]byte
	size             int64

	// keys are those of a batch's ids, and stored what the store has for them.
	keys, stored [][]byte
	copies       slab
}

// seenOverhead is about what a change takes in memory besides its bytes, until it is committed.
const seenOverhead = 160

// fetch reads what the store has for keys.
func (s *seenIDs) fetch() error {
	s.stored = append(emptied(s.stored), make([][]byte, len(s.keys))...)
	return store.GetAll(s.store, s.keys, func(i int, value []byte) error {
		s.stored[i] = s.copies.copy(value)
		return nil
	})
}

// get returns the value of keys[i], or nil.
func (s *seenIDs) get(i int) []byte {
	if value, ok := s.open[string(s.keys[i])]; ok {
		return value
	}
	if value, ok := s.committing[string(s.keys[i])]; ok {
		return value
	}
	return s.stored[i]
}

// set copies key, but not value.
func (s *seenIDs) set(key, value []byte) {
	before := len(s.open)
	if s.open[string(key)] = value; len(s.open) > before {
		s.size += int64(len(key)) + seenOverhead
	}
}

func (s *seenIDs) cut(changes []store.Change) []store.Change {
	changes = slices.Grow(changes, len(s.open))
	for key, value := range s.open {
		changes = append(changes, store.Change{Key: []byte(key), Value: value})
	}
	s.committing, s.open, s.size = s.open, map[string][]byte{}, 0
	return changes
}

func (s *seenIDs) committed() { s.committing = nil }
