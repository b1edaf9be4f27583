package engine

import (
	"bytes"
	"hash/maphash"
	"slices"

	"github.com/brume-edge/brume/host/internal/state/store"
)

// A table is the keyed state of one node.
type table struct {
	cache  *cache
	prefix []byte
	// names and version are those of the node's current code. State that earlier code wrote is matched by name when it
	// is read, so a swap does not have to rewrite any entry.
	names   []string
	version uint32

	pool      pool
	directory directory
	seed      maphash.Seed
	timers    [clocks]timerIndex
	// hadKeys is set if the store had keys for the node at the start. If not, it has only the keys evicted since.
	hadKeys bool
	// missing are the entries that wait for fetch, and changed those that wait for a cut.
	missing []*entry
	changed []change

	// afterVisit, if set, is called between the parts of eachDue, and may evict entries.
	afterVisit func() error

	scratch store.KeyState
	buf     []byte
}

func (c *cache) newTable(node string) (*table, error) {
	t := &table{cache: c, prefix: store.Keyed.Of(node), seed: maphash.MakeSeed()}
	t.directory.resize(minCells)
	c.tables = append(c.tables, t)
	for clock := range clocks {
		if err := t.timers[clock].open(c.store, node, clock); err != nil {
			return nil, err
		}
	}
	first, _, err := store.First(c.store, store.Prefix(t.prefix))
	t.hadKeys = first != nil
	return t, err
}

// get returns the key's entry, which stays in the cache for the rest of the step.
func (t *table) get(key []byte) (*entry, error) {
	e, _ := t.reserve(key)
	return e, t.fetch()
}

// has reports whether a key is in the cache.
func (t *table) has(key []byte) bool {
	return t.directory.find(&t.pool, uint32(maphash.Bytes(t.seed, key)), key) != nil
}

// getAll is get for the key of each item.
func (t *table) getAll(items []item) error {
	for part := range slices.Chunk(items, prefetchSize) {
		var hashes [prefetchSize]uint64
		for i := range part {
			hashes[i] = maphash.Bytes(t.seed, part[i].Key)
		}
		t.directory.prefetch(&t.pool, hashes[:len(part)])
		t.cache.prefetch(hashes[:len(part)])
		for i := range part {
			part[i].entry, _ = t.reserveHashed(part[i].Key, hashes[i])
		}
	}
	return t.fetch()
}

// reserve is get without the read, for loading many keys at once. An entry that it adds has no state until fetch.
func (t *table) reserve(key []byte) (e *entry, added bool) {
	return t.reserveHashed(key, maphash.Bytes(t.seed, key))
}

func (t *table) reserveHashed(key []byte, hash uint64) (e *entry, added bool) {
	if e = t.directory.find(&t.pool, uint32(hash), key); e != nil {
		e.used = true
		return e, false
	}
	e = t.pool.add()
	e.data, e.keySize, e.group = append([]byte{}, key...), uint32(len(key)), store.Group(key)
	t.directory.add(uint32(hash), e.id)
	t.cache.size += e.size()
	if t.hadKeys || t.cache.evicted.mayHave(hash) {
		t.missing = append(t.missing, e)
	}
	return e, true
}

// fetch reads the states of the entries that reserve has added, all at once.
func (t *table) fetch() error {
	if len(t.missing) == 0 {
		return nil
	}
	defer func() { t.missing = emptied(t.missing) }()
	var copies slab
	keys := make([][]byte, len(t.missing))
	for i, e := range t.missing {
		keys[i] = t.storeKey(&copies, e)
	}
	return store.GetAll(t.cache.store, keys, func(i int, stored []byte) error {
		if err := t.scratch.Parse(stored, t.names); err != nil {
			return err
		}
		t.missing[i].stored = true
		t.put(t.missing[i], &t.scratch, stored)
		return nil
	})
}

// storeKey returns an entry's key in the store.
func (t *table) storeKey(copies *slab, e *entry) []byte {
	t.buf = append(append(append(t.buf[:0], t.prefix...), e.group), e.key()...)
	return copies.copy(t.buf)
}

// read parses an entry into s. The values point into the entry, and are valid until it is next written.
func (t *table) read(e *entry, s *store.KeyState) {
	if state := e.state(); len(state) > 0 {
		_ = s.Parse(state, t.names) // It was parsed when it was loaded.
		if s.OnlyClock() {
			s.Version = t.version
		}
	} else {
		s.Reset(t.names, t.version)
	}
}

// write replaces an entry's state. Writing an equal state does not make it dirty.
func (t *table) write(e *entry, s *store.KeyState) {
	if t.buf = t.buf[:0]; !s.Empty() {
		t.buf = s.Append(t.buf)
	}
	if bytes.Equal(t.buf, e.state()) {
		return
	}
	t.touch(e)
	t.put(e, s, t.buf)
}

// patch overwrites in place a value that read returned, and reports whether it could. The length must be the same.
func (t *table) patch(e *entry, old, value []byte) bool {
	if e.frozen || len(old) != len(value) {
		return false
	}
	if !bytes.Equal(old, value) {
		t.touch(e)
		copy(old, value)
	}
	return true
}

// edit reads an entry, and writes what change makes of it.
func (t *table) edit(e *entry, change func(*store.KeyState)) {
	t.read(e, &t.scratch)
	change(&t.scratch)
	t.write(e, &t.scratch)
}

// put gives an entry the state s, whose stored form is given.
func (t *table) put(e *entry, s *store.KeyState, stored []byte) {
	before := e.size()
	e.setState(stored)
	if t.cache.size += e.size() - before; e.dirty {
		t.cache.dirty += max(e.size()-before, 0) // A part of a step also stores the value that it replaces.
	}
	e.expires = s.Expires
	for clock, time := range timesOf(s) {
		t.timers[clock].cached.set(e.id, time)
	}
}

// evict takes entries of one block out of the cache. Their last changes must be committed.
// Each loop misses the CPU's cache once for each entry, and is short enough for those misses to overlap.
func (t *table) evict(entries []*entry) {
	var hashes [blockSize]uint64
	for i, e := range entries {
		hashes[i] = maphash.Bytes(t.seed, e.key())
	}
	for i, e := range entries {
		if e.stored && !t.hadKeys {
			t.cache.noteEvicted(hashes[i])
		}
	}
	t.directory.prefetchCells(hashes[:len(entries)])
	for i, e := range entries {
		for clock := range clocks {
			t.timers[clock].evict(e)
		}
		t.cache.size -= e.size()
		t.directory.remove(uint32(hashes[i]), e.id)
		t.pool.remove(e)
	}
}
