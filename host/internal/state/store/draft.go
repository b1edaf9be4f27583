package store

import (
	"bytes"
	"maps"
	"slices"
)

const (
	// changeOverhead is about what a change takes in memory besides its bytes, here and while it is committed.
	changeOverhead = 256
	maxFloors      = 1 << 16
)

// A Draft holds changes that are not committed yet, and reads as if they were.
// Drafts stack. Any number of drafts may read the one below them at once, while
// it doesn't change. A draft keeps the slices that it is given.
type Draft struct {
	store   Reader
	below   *Draft
	changes tree
	size    int64
	// floors holds, for a prefix, a key below which it has no entries. Without it a
	// queue would step over all of its removed entries each time it looks at its head.
	floors map[string][]byte
}

// NewDraft returns an empty draft over a store.
func NewDraft(s Reader) *Draft {
	return &Draft{store: s, changes: newTree(), floors: map[string][]byte{}}
}

// Stack returns an empty draft over d.
func (d *Draft) Stack() *Draft {
	top := NewDraft(d.store)
	top.below = d
	return top
}

// Size is about how many bytes the changes take.
func (d *Draft) Size() int64 { return d.size }

// Get returns the key's value, or nil. The caller must not change it.
func (d *Draft) Get(key []byte) ([]byte, error) {
	for level := d; level != nil; level = level.below {
		if c, ok := level.changes.Get(Change{Key: key}); ok {
			return c.Value, nil
		}
	}
	return d.store.Get(key)
}

// Set changes a key; a nil value removes it. If First is used on the key's
// neighbours, prefix is what it is given, and otherwise nil.
func (d *Draft) Set(prefix, key, value []byte) {
	if d.set(Change{Key: key, Value: value}); value != nil {
		d.Added(prefix, key)
	}
}

// Added tells of a key that reaches the store by another way than the draft, if First is used on its neighbours.
func (d *Draft) Added(prefix, key []byte) {
	if bytes.Compare(key, d.floor(prefix)) < 0 {
		d.floors[string(prefix)] = bytes.Clone(key)
	}
}

func (d *Draft) set(c Change) {
	if old, ok := d.changes.ReplaceOrInsert(c); ok {
		d.size -= sizeOf(old)
	}
	d.size += sizeOf(c)
}

func sizeOf(c Change) int64 { return int64(len(c.Key)+len(c.Value)) + changeOverhead }

// Flip is Set for an index, where a key is added only if it is absent, removed only
// if it is present, and always has the same value. Two such changes cancel out.
func (d *Draft) Flip(prefix, key, value []byte) {
	before := d.changes.Len()
	if d.Set(prefix, key, value); d.changes.Len() == before {
		c, _ := d.changes.Delete(Change{Key: key})
		d.size -= sizeOf(c)
	}
}

func (d *Draft) floor(prefix []byte) []byte {
	for level := d; level != nil; level = level.below {
		if floor, ok := level.floors[string(prefix)]; ok {
			return floor
		}
	}
	return nil
}

func (d *Draft) floorCount() (n int) {
	for level := d; level != nil; level = level.below {
		n += len(level.floors)
	}
	return n
}

// First returns the first entry with the prefix whose key is at or after from. Its Key is nil if there is none.
func (d *Draft) First(prefix, from []byte) (Change, error) {
	r := Prefix(prefix)
	if floor := d.floor(prefix); floor != nil {
		r.From = floor
	}
	if bytes.Compare(from, r.From) > 0 {
		r.From = from
		return d.Seek(r)
	}
	first, err := d.Seek(r)
	switch {
	case err != nil || d.floorCount() >= maxFloors:
	case first.Key != nil:
		d.floors[string(prefix)] = first.Key
	default:
		d.floors[string(prefix)] = r.To
	}
	return first, err
}

// Last returns the last entry with the prefix whose key is before to, or with a nil to the last of all.
func (d *Draft) Last(prefix, to []byte) (Change, error) {
	r := Prefix(prefix)
	if r.Reverse = true; to != nil {
		r.To = to
	}
	if floor := d.floor(prefix); floor != nil {
		r.From = floor
	}
	if bytes.Compare(r.From, r.To) >= 0 && r.To != nil {
		return Change{}, nil
	}
	return d.Seek(r)
}

// Seek returns the first entry in r.
func (d *Draft) Seek(r Range) (Change, error) {
	// One level may have a long run of removed entries that lies wholly beyond the answer, which
	// another level holds. So each goes only so far at first, and further when that was not enough.
	for patience := 4; ; patience *= 2 {
		found, sure, err := d.seek(r, patience)
		switch {
		case sure || err != nil:
			return found, err
		case r.Reverse:
			r.To = append(bytes.Clone(found.Key), 0)
		default:
			r.From = found.Key
		}
	}
}

// seek asks each level, from the top, for its nearest entry that no level above hides. A level gives up
// after skipping patience entries. If found is not sure, it is only a key before which there is no entry.
func (d *Draft) seek(r Range, patience int) (found Change, sure bool, err error) {
	sure = true
	for level := d; level != nil; level = level.below {
		skipped := 0
		level.changes.scan(r, func(c Change) bool {
			live := c.Value != nil && !d.hides(c.Key, level)
			if skipped++; !live && skipped <= patience {
				return true
			}
			if found, sure = c, live; r.Reverse {
				r.From = c.Key
			} else {
				r.To = c.Key
			}
			return false
		})
	}
	if bytes.Equal(r.From, r.To) {
		return found, sure, nil
	}
	err = d.store.Scan(r, func(key, value []byte) bool {
		if d.hides(key, nil) {
			return true
		}
		found, sure = Change{Key: bytes.Clone(key), Value: bytes.Clone(value)}, true
		return false
	})
	return found, sure, err
}

func (d *Draft) hides(key []byte, under *Draft) bool {
	for level := d; level != under; level = level.below {
		if level.changes.Has(Change{Key: key}) {
			return true
		}
	}
	return false
}

// Merge moves the changes into the draft below.
func (d *Draft) Merge() {
	if d.size == 0 && len(d.floors) == 0 {
		return
	}
	d.changes.Ascend(func(c Change) bool {
		d.below.set(c)
		return true
	})
	for prefix, floor := range d.floors {
		d.below.floors[prefix] = floor
	}
	d.Discard()
}

// Discard forgets the changes.
func (d *Draft) Discard() {
	d.changes.Clear(true)
	clear(d.floors)
	d.size = 0
}

// Cut appends the changes to dst for a commit. They stay in view, from below, until Committed.
func (d *Draft) Cut(dst []Change) []Change {
	dst = slices.Grow(dst, d.changes.Len())
	d.changes.Ascend(func(c Change) bool {
		dst = append(dst, c)
		return true
	})
	cut := *d
	*d = *cut.Stack()
	return dst
}

// Committed says that the store now holds what was cut.
func (d *Draft) Committed() {
	// The store too has to step over what was removed, so the floors stay while there are few.
	if d.below != nil && d.floorCount() < maxFloors {
		maps.Copy(d.below.floors, d.floors)
		d.floors = d.below.floors
	}
	d.below = nil
}
