// Package store keeps all that a pipeline must remember in one ordered map,
// which changes only by atomic commits. keys.go says what is where.
package store

import (
	"bytes"

	"github.com/brume-edge/brume/host/internal/state/lsm"
)

// A Reader reads committed entries. It is safe for concurrent use, also during a commit.
type Reader interface {
	// Get returns a copy of the key's value, or nil if it has none.
	Get(key []byte) ([]byte, error)
	// Scan visits the entries in r in order until visit returns false. The slices
	// are valid only during the visit, which must not use the store.
	Scan(r Range, visit func(key, value []byte) bool) error
}

// A Store is a Reader that takes commits, one at a time.
type Store interface {
	Reader
	// Commit applies all of the changes or none. It may reorder and keep them;
	// of two changes to one key the later wins.
	Commit([]Change) error
	Close() error
}

// A Leased store is this process's only for a time. Before an input is acknowledged with
// no commit, Held must say that the state is still current. Once it has failed, it always does.
type Leased interface {
	Store
	Held() error
}

// Detach makes a mesh's copy a store like any other. One that is changed outside its mesh must
// no longer pass for the copy that it was. It reports whether the store was such a copy.
func Detach(s Store) (bool, error) {
	changes, err := Removal(s, Prefix(Mesh.Key()))
	if err != nil || len(changes) == 0 {
		return false, err
	}
	return true, s.Commit(changes)
}

type (
	// A Change sets a key's value, which is never empty, or with a nil Value removes the key.
	Change = lsm.Change
	// A Range is the keys with From <= key < To. A nil To has no end.
	Range = lsm.Range
)

// Prefix returns the range of the keys that start with prefix.
func Prefix(prefix []byte) Range { return lsm.Prefix(prefix) }

// First returns a copy of the first entry in r. The key is nil if there is none.
func First(s Reader, r Range) (key, value []byte, err error) {
	err = s.Scan(r, func(k, v []byte) bool {
		key, value = bytes.Clone(k), bytes.Clone(v)
		return false
	})
	return key, value, err
}

// Each visits the entries in r until visit fails.
func Each(s Reader, r Range, visit func(key, value []byte) error) error {
	var failure error
	err := s.Scan(r, func(key, value []byte) bool {
		failure = visit(key, value)
		return failure == nil
	})
	if err != nil {
		return err
	}
	return failure
}

// Removal returns the changes that remove every key in r.
func Removal(s Reader, r Range) (changes []Change, err error) {
	err = s.Scan(r, func(key, _ []byte) bool {
		changes = append(changes, Change{Key: bytes.Clone(key)})
		return true
	})
	return changes, err
}
