package store

import (
	"bytes"
	"slices"
)

// Take removes and returns, in order, the entries with the prefix whose keys are before to. It stops
// early after limit entries of the store, so that a long queue can be taken in parts. The prefix
// must be an index, whose entries are changed only with Flip.
func (d *Draft) Take(prefix, to []byte, limit int) ([]Change, error) {
	r := Range{From: prefix, To: to}
	if floor := d.floor(prefix); floor != nil {
		r.From = floor
	}
	if bytes.Compare(r.From, r.To) >= 0 {
		return nil, nil
	}
	var stored []Change
	err := d.store.Scan(r, func(key, value []byte) bool {
		if len(stored) == limit {
			to = bytes.Clone(key)
			return false
		}
		both := slices.Concat(key, value)
		stored = append(stored, Change{Key: both[:len(key):len(key)], Value: both[len(key):]})
		return true
	})
	if err != nil {
		return nil, err
	}
	r.To, d.floors[string(prefix)] = to, to
	taken := d.overlay(r, stored)
	for _, c := range taken {
		if own, ok := d.changes.Delete(c); ok {
			d.size -= sizeOf(own)
		} else {
			d.set(Change{Key: bytes.Clone(c.Key)}) // A copy lets go of the value.
		}
	}
	return taken, nil
}

// All returns the entries with a prefix, unless there are more than about most, or the store's take more than size
// bytes. The caller must not change them.
func (d *Draft) All(prefix []byte, most int, size int64) (entries []Change, ok bool, err error) {
	r := Prefix(prefix)
	err = d.store.Scan(r, func(key, value []byte) bool {
		if most, size = most-1, size-int64(len(key)+len(value)); most < 0 || size < 0 {
			return false
		}
		both := slices.Concat(key, value)
		entries = append(entries, Change{Key: both[:len(key):len(key)], Value: both[len(key):]})
		return true
	})
	for level := d; level != nil; level = level.below {
		level.changes.scan(r, func(Change) bool {
			most--
			return most >= 0
		})
	}
	if most < 0 || size < 0 || err != nil {
		return nil, false, err
	}
	return d.overlay(r, entries), true, nil
}

// overlay returns the entries in r, given those that the store has there.
func (d *Draft) overlay(r Range, under []Change) (entries []Change) {
	if d.below != nil {
		under = d.below.overlay(r, under)
	}
	d.changes.scan(r, func(c Change) bool {
		for ; len(under) > 0; under = under[1:] {
			if order := bytes.Compare(under[0].Key, c.Key); order > 0 {
				break
			} else if order < 0 {
				entries = append(entries, under[0])
			}
		}
		if c.Value != nil {
			entries = append(entries, c)
		}
		return true
	})
	if entries == nil {
		return under
	}
	return append(entries, under...)
}
