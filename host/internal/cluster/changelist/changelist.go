// Package changelist encodes a store's changes for another host. A mesh's commits and a migration's chunks
// both end with such a list.
package changelist

import (
	"slices"

	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// Append adds each change's key and value to dst, in the form of wire.Bytes.
func Append(dst []byte, changes []store.Change) []byte {
	size := 0
	for _, c := range changes {
		size += len(c.Key) + len(c.Value) + 6 // about what the two lengths take
	}
	dst = slices.Grow(dst, size)
	for _, c := range changes {
		dst = wire.Bytes(wire.Bytes(dst, c.Key), c.Value)
	}
	return dst
}

// Read appends the changes in the rest of r to dst, which may grow to limit. They point into r's bytes.
func Read(dst []store.Change, r *wire.Reader, limit int) ([]store.Change, error) {
	for r.More() {
		c := store.Change{Key: r.Bytes(), Value: r.Bytes()}
		if len(c.Key) == 0 || c.Value != nil && len(c.Value) == 0 || len(dst) == limit {
			return nil, wire.ErrMalformed
		}
		dst = append(dst, c)
	}
	return dst, r.Err()
}
