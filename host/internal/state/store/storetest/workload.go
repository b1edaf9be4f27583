// Package storetest puts a store through power cuts and failing disks, and checks it against a plain map.
package storetest

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"

	"github.com/brume-edge/brume/host/internal/state/store"
)

// A Model is what a store should hold.
type Model map[string]string

// With returns the model after a commit.
func (m Model) With(changes []store.Change) Model {
	next := Model{}
	maps.Copy(next, m)
	for _, c := range changes {
		if delete(next, string(c.Key)); c.Value != nil {
			next[string(c.Key)] = string(c.Value)
		}
	}
	return next
}

// Content reads a whole store.
func Content(s store.Reader) (Model, error) {
	m := Model{}
	return m, s.Scan(store.Range{}, func(key, value []byte) bool {
		m[string(key)] = string(value)
		return true
	})
}

// A Workload makes synthetic commits like a pipeline's: keyed state that changes at random, a position, and
// a backlog that grows and drains.
type Workload struct {
	Rand       *rand.Rand
	head, tail uint64
	draining   bool
}

// ChunkKey returns the key of the nth entry of the backlog.
func ChunkKey(n uint64) []byte { return binary.BigEndian.AppendUint64(store.Outbox.Of("out"), n) }

// Value returns bytes that do not compress.
func (w *Workload) Value(size int) []byte {
	value := make([]byte, size)
	for i := range value {
		value[i] = byte(w.Rand.Uint32())
	}
	return value
}

// Next returns the next commit.
func (w *Workload) Next() []store.Change {
	rng := w.Rand
	changes := []store.Change{{Key: store.Positions.Of("in"), Value: w.Value(8)}}
	for range rng.IntN(30) {
		c := store.Change{Key: fmt.Append(store.Keyed.Of("actor"), rng.IntN(200))}
		if rng.IntN(4) > 0 {
			c.Value = w.Value(1 + rng.IntN(100))
		}
		changes = append(changes, c)
	}
	size := 1 + rng.IntN(3000)
	if rng.IntN(25) == 0 {
		size = 70 << 10 // more than one part of a commit holds
	}
	changes, w.tail = append(changes, store.Change{Key: ChunkKey(w.tail), Value: w.Value(size)}), w.tail+1
	w.draining = w.draining != (rng.IntN(15) == 0)
	for i := 0; w.draining && i < 4 && w.head < w.tail; i++ {
		changes, w.head = append(changes, store.Change{Key: ChunkKey(w.head)}), w.head+1
	}
	return changes
}
