package engine

import (
	"bytes"
	"slices"
	"unsafe"

	"github.com/brume-edge/brume/host/internal/abi"
	"github.com/brume-edge/brume/host/internal/record"
	"github.com/brume-edge/brume/host/internal/store"
)

// A table is the keyed state of one node.
type table struct {
	cache   *cache
	prefix  []byte
	names   []string
	version uint32
	// layout counts the changes to names and version.
	layout uint32

	entries map[string]*entry
	changed []*entry
	timers  [clocks]timerIndex
	// whole says that the store has no key that entries lacks, so a new key costs no read.
	whole bool
}

// An entry is one key's state.
type entry struct {
	store.KeyState
	key   []byte
	size  int64
	group uint8

	// dirty says that it changed after the last cut, and cut which cut took its last change.
	dirty bool
	cut   uint32
	// stored says that the store has it, or will once that cut is committed.
	stored bool
	used   bool

	// layout is that of its table when its values were put in order.
	layout uint32
	index  indexing
	// slot is its place among the keys of the call that it is in.
	slot uint32
	// oneTimer is where Timers starts out. Most keys have no more, and it spares a cache miss.
	oneTimer [1]abi.Timer
}

func (e *entry) unsettled(c *cache) bool { return e.cut == c.cuts && c.stored != c.cuts }

// About what an entry takes in memory besides its bytes.
const (
	entryOverhead = 256
	valueOverhead = 24
	timerSize     = 16
)

func (c *cache) newTable(node string) (*table, error) {
	t := &table{cache: c, prefix: store.Keyed.Of(node), entries: map[string]*entry{}}
	c.tables = append(c.tables, t)
	for clock := range clocks {
		x := &t.timers[clock]
		x.clock, x.prefix = clock, slices.Clip(append(store.Timers.Of(node), byte(clock)))
		key, _, err := store.First(c.store, store.Prefix(x.prefix))
		if x.cold = record.EndOfTime; err != nil {
			return nil, err
		}
		if key != nil {
			x.cold, _, _ = store.CutTime(key[len(x.prefix):]) // One that is malformed fails when it is due.
		}
	}
	first, _, err := store.First(c.store, store.Prefix(t.prefix))
	t.whole = first == nil
	return t, err
}

// declare says which values the node has. Entries follow when they are next used, so a swap needn't wait for them.
func (t *table) declare(names []string, version uint32) {
	if !slices.Equal(names, t.names) || version != t.version {
		t.names, t.version, t.layout = names, version, t.layout+1
	}
}

func (t *table) rearrange(e *entry) {
	if e.layout = t.layout; e.empty() {
		e.KeyState = t.blank()
	} else {
		e.KeyState, _ = store.ParseKeyState(e.Append(nil), t.names) // It has just been written.
	}
	t.resize(e)
}

// get returns the key's entry, which stays in the cache for the rest of the step.
func (t *table) get(key []byte) (*entry, error) {
	e := t.entries[string(key)]
	if e == nil {
		return t.load(key)
	}
	if e.used = true; e.layout != t.layout {
		t.rearrange(e)
	}
	return e, nil
}

func (t *table) load(key []byte) (*entry, error) {
	e := &entry{key: append([]byte{}, key...), group: store.Group(key), layout: t.layout}
	if !t.whole {
		stored, err := t.cache.store.Get(store.AppendKeyedKey(t.prefix, key))
		if e.stored = stored != nil; e.stored {
			e.KeyState, err = store.ParseKeyState(stored, t.names)
		}
		if err != nil {
			return nil, err
		}
	}
	if !e.stored {
		e.KeyState = t.blank()
		e.Timers = e.oneTimer[:0]
	}
	for clock := range clocks {
		e.index.stored[clock] = e.first(clock)
	}
	t.reindex(e)
	t.entries[unsafe.String(unsafe.SliceData(e.key), len(e.key))] = e // The key never changes, and one copy is one cache miss less.
	t.resize(e)
	return e, nil
}

func (t *table) blank() store.KeyState {
	return store.KeyState{Version: t.version, Names: t.names, Values: make([][]byte, len(t.names))}
}

func (t *table) resize(e *entry) {
	size := int64(entryOverhead + len(e.key) + timerSize*cap(e.Timers))
	for _, value := range e.Values {
		size += int64(valueOverhead + cap(value))
	}
	t.cache.size += size - e.size
	if e.dirty {
		t.cache.dirty += size - e.size
	}
	e.size = size
}

// touch notes that the entry has changed.
func (t *table) touch(e *entry) {
	if !e.dirty {
		e.dirty = true
		t.changed = append(t.changed, e)
		t.cache.dirty += e.size
	}
}

func (t *table) setValue(e *entry, index uint32, value []byte) {
	old := e.Values[index]
	if bytes.Equal(old, value) {
		return
	}
	t.touch(e)
	if len(value) <= cap(old) && len(value) >= cap(old)/4 {
		e.Values[index] = append(old[:0], value...)
		return
	}
	e.Values[index] = bytes.Clone(value)
	t.resize(e)
}

// bare reports whether the entry has neither values nor timers.
func (e *entry) bare() bool {
	for _, value := range e.Values {
		if len(value) > 0 {
			return false
		}
	}
	return len(e.Timers) == 0
}

// empty reports whether there is nothing to store.
func (e *entry) empty() bool { return e.bare() && !e.Collections && e.Expires == 0 }

func (t *table) cut(changes []store.Change) []store.Change {
	const slabSize = 64 << 10
	var slab []byte
	changes = slices.Grow(changes, len(t.changed))
	for _, e := range t.changed {
		e.dirty, e.cut = false, t.cache.cuts
		changes = t.cutIndex(changes, e)
		empty := e.empty()
		if empty && !e.stored {
			continue
		}
		if e.stored = !empty; len(slab) >= slabSize {
			slab = make([]byte, 0, slabSize+slabSize/8)
		}
		start := len(slab)
		slab = append(append(append(slab, t.prefix...), e.group), e.key...)
		change := store.Change{Key: slab[start:len(slab):len(slab)]}
		if start = len(slab); !empty {
			slab = e.Append(slab)
			change.Value = slab[start:len(slab):len(slab)]
		}
		changes = append(changes, change)
	}
	t.changed = emptied(t.changed)
	return changes
}

func (t *table) getAll(keys [][]byte) (entries []*entry, err error) {
	entries = make([]*entry, len(keys))
	for i, key := range keys {
		if entries[i], err = t.get(key); err != nil {
			return nil, err
		}
	}
	return entries, nil
}
