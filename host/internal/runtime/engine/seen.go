package engine

import (
	"bytes"
	"hash/maphash"
	"slices"

	"github.com/brume-edge/brume/host/internal/state/store"
)

// seenIDs is one input's part of the space SeenIDs, with its uncommitted changes.
type seenIDs struct {
	store store.Reader
	seed  maphash.Seed
	// open has the changes since the last cut, and committing those of a cut that is not committed yet.
	open, committing changeSet
	size             int64

	// known has every id, so that a new one seldom needs a read from the store. It is nil until a sweep has made it.
	// coming is the one that the present sweep makes.
	known, coming *idFilter

	// batch has the ids of a batch. asked lists those that the store may have, and keys has their keys.
	batch  []seenID
	asked  []int
	keys   [][]byte
	copies slab
}

type seenID struct {
	key  []byte
	hash uint64
	// maybe is false if it was not known before its batch, and stored is what the store has for it.
	maybe  bool
	stored []byte
}

// seenOverhead is about what a change takes in memory besides its bytes, until it is committed.
const seenOverhead = 320

// id copies key.
func (s *seenIDs) id(key []byte) seenID {
	return seenID{key: s.copies.copy(key), hash: maphash.Bytes(s.seed, key)}
}

// fetch reads what the store has for the batch.
func (s *seenIDs) fetch() error {
	s.asked, s.keys = s.asked[:0], emptied(s.keys)
	for i := range s.batch {
		id := &s.batch[i]
		if id.maybe = s.known == nil || s.known.mayHave(id.hash); id.maybe {
			s.asked, s.keys = append(s.asked, i), append(s.keys, id.key)
		}
	}
	if len(s.keys) == 0 {
		return nil
	}
	return store.GetAll(s.store, s.keys, func(i int, value []byte) error {
		s.batch[s.asked[i]].stored = bytes.Clone(value)
		return nil
	})
}

// get returns the value of an id of the batch, or nil.
func (s *seenIDs) get(id *seenID) []byte {
	if c := s.open.find(id.key, id.hash); c != nil {
		return c.Value
	}
	if !id.maybe {
		return nil
	}
	if c := s.committing.find(id.key, id.hash); c != nil {
		return c.Value
	}
	return id.stored
}

// set keeps value. With nil it deletes the id.
func (s *seenIDs) set(id *seenID, value []byte) {
	s.open.set(store.Change{Key: id.key, Value: value}, id.hash)
	if s.size += int64(len(id.key)) + seenOverhead; value != nil {
		s.known.note(id.hash)
		s.coming.note(id.hash)
	}
}

func (s *seenIDs) cut(changes []store.Change) []store.Change {
	s.committing, s.open, s.size = s.open, changeSet{}, 0
	return append(changes, s.committing.changes...)
}

func (s *seenIDs) committed() { s.committing = changeSet{} }

// A changeSet holds changes, and finds them by their keys' hashes. It takes a third of the time of a map.
type changeSet struct {
	changes []store.Change
	// cells is a hash table with linear probing.
	cells []changeCell
}

// A changeCell has the low half of a hash, and one more than the index of its change.
type changeCell struct{ hash, ordinal uint32 }

// cell returns the key's, or the empty one that it would take.
func (s *changeSet) cell(key []byte, hash uint32) *changeCell {
	for i := hash; ; i++ {
		c := &s.cells[i&uint32(len(s.cells)-1)]
		if c.ordinal == 0 || c.hash == hash && bytes.Equal(s.changes[c.ordinal-1].Key, key) {
			return c
		}
	}
}

func (s *changeSet) find(key []byte, hash uint64) *store.Change {
	if len(s.cells) > 0 {
		if c := s.cell(key, uint32(hash)); c.ordinal > 0 {
			return &s.changes[c.ordinal-1]
		}
	}
	return nil
}

func (s *changeSet) set(change store.Change, hash uint64) {
	if old := s.cells; 2*len(s.changes) >= len(old) {
		s.cells = make([]changeCell, max(16, 2*len(old)))
		s.changes = slices.Grow(s.changes, len(s.cells)/2-len(s.changes))
		for _, c := range old {
			if c.ordinal > 0 {
				*s.cell(nil, c.hash) = c // No key is nil, so this is an empty cell.
			}
		}
	}
	if c := s.cell(change.Key, uint32(hash)); c.ordinal > 0 {
		s.changes[c.ordinal-1] = change
	} else {
		s.changes = append(s.changes, change)
		*c = changeCell{uint32(hash), uint32(len(s.changes))}
	}
}
