package store

import (
	"bytes"
	"sync"

	"github.com/google/btree"

	"github.com/brume-edge/brume/host/internal/state/lsm"
)

// A tree holds changes in key order.
type tree struct{ *btree.BTreeG[Change] }

func newTree() tree {
	return tree{btree.NewG(16, func(a, b Change) bool { return bytes.Compare(a.Key, b.Key) < 0 })}
}

func (t tree) scan(r Range, visit func(Change) bool) {
	inRange := func(c Change) bool { return r.Holds(c.Key) && visit(c) }
	switch {
	case !r.Reverse:
		t.AscendGreaterOrEqual(Change{Key: r.From}, inRange)
	case r.To == nil:
		t.Descend(inRange)
	default:
		t.DescendLessOrEqual(Change{Key: r.To}, func(c Change) bool { return bytes.Equal(c.Key, r.To) || inRange(c) })
	}
}

// NewTemp returns an empty store that lasts as long as the process. Unlike Memory, it moves what is large to a disk.
func NewTemp() Store {
	return lsm.Temp(lsm.Options{Family: family, Buffer: 2 * defaultBuffer, Corrected: func(string) {}})
}

// Memory is a Store that lasts as long as the process.
type Memory struct {
	mu      sync.RWMutex
	entries tree
}

// NewMemory returns an empty store.
func NewMemory() *Memory { return &Memory{entries: newTree()} }

// Get implements Reader.
func (m *Memory) Get(key []byte) ([]byte, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	c, _ := m.entries.Get(Change{Key: key})
	return bytes.Clone(c.Value), nil
}

// Scan implements Reader.
func (m *Memory) Scan(r Range, visit func(key, value []byte) bool) error {
	m.mu.RLock()
	defer m.mu.RUnlock()
	m.entries.scan(r, func(c Change) bool { return visit(c.Key, c.Value) })
	return nil
}

// Commit implements Store.
func (m *Memory) Commit(changes []Change) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, c := range changes {
		if c.Value == nil {
			m.entries.Delete(c)
		} else {
			m.entries.ReplaceOrInsert(c)
		}
	}
	return nil
}

// Close implements Store.
func (m *Memory) Close() error { return nil }
