package engine

import (
	"bytes"
	"slices"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/state/store"
)

const collectionVersion = 1

// maxLoads bounds the residents that one call loads.
const maxLoads = 2048

// collections gives one worker's calls access to maps and lists. A call's writes can be taken back if it traps: those
// to a resident leave a step back, and the others go to a draft of their own.
type collections struct {
	worker *worker
	draft  *store.Draft
	space  []byte
	// views has one for each key of the call, by its index. opened lists those in use, and written those that the call
	// has put entries for.
	views           []collectionView
	opened, written []uint32
	back            []stepBack
	buf             []byte
	// read counts what the call has read against its budget.
	read int
}

// A collectionView is how a call reaches one key's collections.
type collectionView struct {
	open, written bool
	// resident is nil if the key has none. fresh says that the call has made it, and outgrown that the call has gone on
	// to use the draft.
	resident        *resident
	fresh, outgrown bool
	before          footprint
	misses          int
}

func newCollections(w *worker) collections {
	a := w.actor
	return collections{worker: w, draft: a.engine.draft.Stack(), space: store.Collections.Of(a.name)}
}

// scope returns the start of a key's entries in the store. It is valid until the next use.
func (c *collections) scope(key uint32) []byte {
	c.buf = store.AppendScoped(append(c.buf[:0], c.space...), c.worker.entries[key].key())
	return c.buf
}

// none reports whether the key is known to have no entries.
func (c *collections) none(key uint32) bool {
	return !c.worker.states[key].Collections && (int(key) >= len(c.views) || !c.views[key].open)
}

func (c *collections) view(key uint32) *collectionView {
	if missing := len(c.worker.entries) - len(c.views); missing > 0 {
		c.views = append(c.views, make([]collectionView, missing)...)
	}
	v := &c.views[key]
	if v.open {
		return v
	}
	if v.open, c.opened = true, append(c.opened, key); !c.worker.states[key].Collections {
		v.resident, v.fresh = newResident(c.scope(key)), true
		return v
	}
	v.resident, v.fresh = c.worker.actor.engine.residents.find(c.scope(key), len(c.opened) <= maxLoads)
	if v.resident != nil {
		v.before, v.resident.busy = v.resident.footprint, true
	}
	return v
}

// locate returns an entry's key in the store and the prefix of its collection, which are valid until the next use. r is
// nil if the entry is to be found in the draft.
func (c *collections) locate(of abi.Collection, entry []byte) (r *resident, prefix, key []byte) {
	if v := c.view(of.Key); v.resident != nil && !v.outgrown {
		r, c.buf = v.resident, append(c.buf[:0], v.resident.scope...)
	} else {
		c.scope(of.Key)
		v.misses++
	}
	c.buf = append(wire.String(c.buf, c.worker.actor.desc.Collections[of.Index]), entry...)
	return r, c.buf[:len(c.buf)-len(entry)], c.buf
}

func (c *collections) Get(of abi.Collection, entry []byte) (value []byte, ok bool, err error) {
	if c.none(of.Key) {
		return nil, false, nil
	}
	var stored []byte
	if r, _, key := c.locate(of, entry); r == nil {
		stored, err = c.draft.Get(key)
	} else if i, found := r.search(key); found {
		stored = r.entries[i].value()
	}
	if stored == nil {
		return nil, false, err
	}
	value, err = c.body(stored)
	return value, true, err
}

// body returns the value in an entry that the call has read.
func (c *collections) body(stored []byte) ([]byte, error) {
	c.read += readOverhead + len(stored)
	if budget := c.worker.request.Budget; budget > 0 && c.read > budget {
		return nil, abi.ErrOverBudget
	}
	return wire.Body(stored, collectionVersion)
}

func (c *collections) Put(of abi.Collection, entry, value []byte) error {
	r, prefix, key := c.locate(of, entry)
	v := &c.views[of.Key]
	if !v.written {
		v.written, c.written = true, append(c.written, of.Key)
	}
	e := residentEntry{
		data:       bytes.Join([][]byte{key, {collectionVersion}, value}, nil),
		prefixSize: uint16(len(prefix)), keySize: uint16(len(key)),
	}
	if r != nil {
		if i, found := r.search(key); found || len(r.entries) < maxResident {
			c.back = append(c.back, r.put(i, found, e))
			return nil
		}
		r.spill(c.draft)
		v.outgrown = true
	}
	c.draft.Set(prefix, e.key(), e.value())
	return nil
}

func (c *collections) Delete(of abi.Collection, entry []byte) error {
	if c.none(of.Key) {
		return nil
	}
	if r, _, key := c.locate(of, entry); r == nil {
		c.draft.Set(nil, slices.Clone(key), nil)
	} else if i, found := r.search(key); found {
		c.back = append(c.back, r.delete(i))
	}
	return nil
}

func (c *collections) Scan(of abi.Collection, from []byte, reverse bool) (entry, value []byte, ok bool, err error) {
	if c.none(of.Key) {
		return nil, nil, false, nil
	}
	r, prefix, key := c.locate(of, from)
	var found store.Change
	switch {
	case r != nil:
		found = r.scan(prefix, key, reverse)
	case !reverse:
		found, err = c.draft.First(prefix, key)
	case len(from) == 0:
		found, err = c.draft.Last(prefix, nil)
	default:
		found, err = c.draft.Last(prefix, key)
	}
	if found.Key == nil || err != nil {
		return nil, nil, false, err
	}
	value, err = c.body(found.Value)
	return found.Key[len(prefix):], value, true, err
}

// discard takes back what the call has written, unless that has been applied.
func (c *collections) discard() {
	c.draft.Discard()
	for _, step := range slices.Backward(c.back) {
		step.run()
	}
	for _, key := range c.opened {
		if r := c.views[key].resident; r != nil {
			r.busy = false
		}
		c.views[key] = collectionView{}
	}
	c.back, c.opened, c.written = emptied(c.back), c.opened[:0], c.written[:0]
}

// apply makes the call's writes the engine's, and records which keys have entries.
func (c *collections) apply() error {
	a := c.worker.actor
	if len(a.desc.Collections) == 0 {
		return nil
	}
	defer c.discard()
	c.back = emptied(c.back)
	for _, key := range c.opened {
		c.keepResident(&c.views[key])
	}
	c.draft.Merge()
	for i := range c.worker.entries {
		if err := c.noteEntries(uint32(i)); err != nil {
			return err
		}
	}
	return nil
}

func (c *collections) keepResident(v *collectionView) {
	all, r := c.worker.actor.engine.residents, v.resident
	switch {
	case r == nil:
		return
	case v.fresh && r.dirty == 0 && !v.written && all.size >= all.budget(): // It has only been read.
		v.resident = nil
		return
	case v.fresh:
		all.add(r)
	default:
		all.grow(v.before, r.footprint)
	}
	if v.outgrown {
		all.drop(r)
		v.resident = nil
	}
}

// noteEntries updates whether a key has entries, and counts its misses.
func (c *collections) noteEntries(key uint32) error {
	engine, s := c.worker.actor.engine, &c.worker.states[key]
	var v collectionView
	if int(key) < len(c.views) {
		v = c.views[key]
	}
	has, r := s.Collections || v.written, v.resident
	if has && r == nil && (v.open || s.Bare()) {
		if err := engine.residents.missed(c.scope(key), v.misses); err != nil {
			return err
		}
		r = engine.residents.byScope[string(c.scope(key))]
	}
	switch {
	case r != nil:
		has = len(r.entries) > 0
		engine.residents.settle(r)
	case has && s.Bare(): // Being sure costs a read, and matters only when the key has nothing else to store.
		last, err := engine.draft.Last(slices.Clone(c.scope(key)), nil)
		if has = last.Key != nil; err != nil {
			return err
		}
	}
	if has != s.Collections {
		s.Collections, s.changed = has, true
	}
	return nil
}
