package store

import (
	"bytes"
	"sync"
)

// Buffered is a Store whose commits stay in memory until Flush. It suits a copy of
// something that is safe elsewhere: a crash leaves base as it was at some commit.
type Buffered struct {
	base Store

	flushing sync.Mutex
	mu       sync.RWMutex
	// recent holds what base lacks, removals too.
	recent tree
	size   int64
}

// NewBuffered returns a store that owns base.
func NewBuffered(base Store) *Buffered { return &Buffered{base: base, recent: newTree()} }

// Get implements Reader.
func (b *Buffered) Get(key []byte) ([]byte, error) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	if c, ok := b.recent.Get(Change{Key: key}); ok {
		return bytes.Clone(c.Value), nil
	}
	return b.base.Get(key)
}

// Scan implements Reader.
func (b *Buffered) Scan(r Range, visit func(key, value []byte) bool) error {
	b.mu.RLock()
	defer b.mu.RUnlock()
	unread, more := r, true
	// catchUp visits the recent entries up to a key of base, or with nil to the end, and reports whether one hides that
	// key.
	catchUp := func(limit []byte) (hidden bool) {
		span := unread
		switch {
		case limit == nil:
		case r.Reverse:
			span.From, unread.To = limit, limit
		default:
			span.To = append(bytes.Clone(limit), 0)
			unread.From = span.To
		}
		b.recent.scan(span, func(c Change) bool {
			hidden, more = bytes.Equal(c.Key, limit), c.Value == nil || visit(c.Key, c.Value)
			return more
		})
		return hidden
	}
	err := b.base.Scan(r, func(key, value []byte) bool {
		if r.Reverse {
			key = bytes.Clone(key)
		}
		if hidden := catchUp(key); more && !hidden {
			more = visit(key, value)
		}
		return more
	})
	if more && err == nil {
		catchUp(nil)
	}
	return err
}

// Commit implements Store. It never fails.
func (b *Buffered) Commit(changes []Change) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, c := range changes {
		if old, replaced := b.recent.ReplaceOrInsert(c); replaced {
			b.size -= sizeOf(old)
		}
		b.size += sizeOf(c)
	}
	return nil
}

// Size is about how many bytes are waiting for Flush.
func (b *Buffered) Size() int64 {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.size
}

// Flush passes the commits so far to base, as one. More can be made meanwhile.
func (b *Buffered) Flush() error {
	b.flushing.Lock()
	defer b.flushing.Unlock()
	var changes []Change
	b.mu.RLock()
	b.recent.Ascend(func(c Change) bool {
		changes = append(changes, c)
		return true
	})
	b.mu.RUnlock()
	if len(changes) == 0 {
		return nil
	}
	if err := b.base.Commit(changes); err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, c := range changes {
		if now, _ := b.recent.Delete(c); bytes.Equal(now.Value, c.Value) {
			b.size -= sizeOf(c)
		} else {
			b.recent.ReplaceOrInsert(now)
		}
	}
	return nil
}

// Close implements Store. What has not been flushed is dropped.
func (b *Buffered) Close() error { return b.base.Close() }
