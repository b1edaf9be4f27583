package engine

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/brume-edge/brume/host/internal/state/store"
)

// A resident is all the entries of one key's collections, in memory. Reading them needs no store, and an entry that is
// deleted before the next commit never reaches it. A key that has no resident uses the engine's draft.
type resident struct {
	// scope is the start of the entries' keys in the store.
	scope   string
	entries []residentEntry
	// removed has the keys that the store must lose. The first removing of them are in the commit that is under way.
	removed  [][]byte
	removing int
	footprint

	// listed says that it is among the changed, committing that it is in the commit under way, and busy that a call
	// has changed it and may yet be abandoned.
	listed, committing, busy bool
}

// A footprint is about how many bytes something takes, and how many it adds to the next commit.
type footprint struct{ size, dirty int64 }

type residentEntry struct {
	// data is the key in the store, and then the stored value. It never changes, so a commit can keep it.
	data []byte
	// lead spares a search the cache miss of reading data.
	lead lead
	// prefixSize is the length of the part of the key that names the collection.
	prefixSize, keySize uint16
	// stored says that the store has the key, or will once the last cut is committed, and dirty that it lacks the
	// value.
	stored, dirty bool
}

const (
	// maxResident bounds a resident's entries, since an insertion moves those after it.
	maxResident = 4096
	// These are about what a resident, an entry and a change take besides their bytes.
	residentOverhead, residentEntryOverhead, changeOverhead = 160, 80, 128
)

func (e *residentEntry) key() []byte   { return e.data[:e.keySize:e.keySize] }
func (e *residentEntry) value() []byte { return e.data[e.keySize:] }

// A lead is the first bytes of a key after its scope, as numbers.
type lead struct{ high, low uint64 }

func (r *resident) leadOf(key []byte) lead {
	var head [16]byte
	copy(head[:], key[len(r.scope):])
	return lead{binary.BigEndian.Uint64(head[:]), binary.BigEndian.Uint64(head[8:])}
}

func newResident(scope []byte) *resident {
	return &resident{scope: string(scope), footprint: footprint{size: int64(residentOverhead + len(scope))}}
}

// search returns the place of the first entry that is not before key, and whether it has that key.
func (r *resident) search(key []byte) (int, bool) {
	want := r.leadOf(key)
	low, high := 0, len(r.entries)
	for low < high {
		mid := int(uint(low+high) >> 1)
		e := &r.entries[mid]
		order := cmp.Compare(e.lead.high, want.high)
		if order == 0 {
			order = cmp.Compare(e.lead.low, want.low)
		}
		if order == 0 {
			order = bytes.Compare(e.key(), key)
		}
		switch {
		case order == 0:
			return mid, true
		case order < 0:
			low = mid + 1
		default:
			high = mid
		}
	}
	return low, false
}

// scan returns the first entry with the prefix that is not before key. In reverse it returns the last that is, where
// the prefix alone stands for the collection's end.
func (r *resident) scan(prefix, key []byte, reverse bool) store.Change {
	if reverse && len(key) == len(prefix) {
		key = store.Prefix(prefix).To // It is within the scope, since the name's length ends in a byte below 128.
	}
	i, _ := r.search(key)
	if reverse {
		i--
	}
	if i < 0 || i == len(r.entries) || !bytes.HasPrefix(r.entries[i].key(), prefix) {
		return store.Change{}
	}
	return store.Change{Key: r.entries[i].key(), Value: r.entries[i].value()}
}

func (r *resident) insert(i int, e residentEntry) {
	e.lead = r.leadOf(e.key())
	r.entries = slices.Insert(r.entries, i, e)
	r.count(&e, 1)
}

func (r *resident) take(i int) residentEntry {
	e := r.entries[i]
	// A queue loses its first entry, and moving all the others for that pays only while they are few.
	if i == 0 && len(r.entries) > 16 {
		r.entries[0], r.entries = residentEntry{}, r.entries[1:]
	} else {
		r.entries = slices.Delete(r.entries, i, i+1)
	}
	r.count(&e, -1)
	return e
}

func (r *resident) replace(i int, e residentEntry) (old residentEntry) {
	old, e.lead = r.entries[i], r.entries[i].lead
	r.entries[i] = e
	r.count(&old, -1)
	r.count(&e, 1)
	return old
}

func (r *resident) count(e *residentEntry, sign int64) {
	if r.size += sign * int64(len(e.data)+residentEntryOverhead); e.dirty {
		r.dirty += sign * int64(len(e.data)+changeOverhead)
	}
}

// A step back undoes one write to a resident: it removes the entry under key, if there is one, and puts old back.
type stepBack struct {
	of  *resident
	key []byte
	old residentEntry
}

// put sets a new entry, given what search says of its key.
func (r *resident) put(i int, found bool, e residentEntry) stepBack {
	back := stepBack{of: r, key: e.key()}
	if e.dirty = true; found {
		e.stored = r.entries[i].stored
		back.old = r.replace(i, e)
	} else {
		r.insert(i, e)
	}
	return back
}

func (r *resident) delete(i int) stepBack {
	old := r.take(i)
	if old.stored {
		r.removed, r.dirty = append(r.removed, bytes.Clone(old.key())), r.dirty+int64(old.keySize)+changeOverhead
	}
	return stepBack{of: r, key: old.key(), old: old}
}

func (b stepBack) run() {
	r := b.of
	switch i, found := r.search(b.key); {
	case b.old.data == nil:
		r.take(i)
	case found:
		r.replace(i, b.old)
	default:
		if r.insert(i, b.old); b.old.stored {
			r.removed, r.dirty = r.removed[:len(r.removed)-1], r.dirty-int64(b.old.keySize)-changeOverhead
		}
	}
}

// spill gives a draft whatever the store may not have yet.
func (r *resident) spill(d *store.Draft) {
	for _, key := range r.removed {
		d.Set(nil, key, nil)
	}
	for i := range r.entries {
		if e := &r.entries[i]; e.dirty || r.committing {
			d.Set(e.data[:e.prefixSize], e.key(), e.value())
		}
	}
}

// cut appends the changes since the last cut.
func (r *resident) cut(changes []store.Change, d *store.Draft) []store.Change {
	for _, key := range r.removed {
		changes = append(changes, store.Change{Key: key})
	}
	for i := range r.entries {
		if e := &r.entries[i]; e.dirty {
			changes, e.dirty, e.stored = append(changes, store.Change{Key: e.key(), Value: e.value()}), false, true
			d.Added(e.data[:e.prefixSize], e.key())
		}
	}
	r.removing, r.dirty, r.committing = len(r.removed), 0, true
	return changes
}
