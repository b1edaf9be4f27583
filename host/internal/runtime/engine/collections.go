package engine

import (
	"slices"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/state/store"
)

const collectionVersion = 1

// collections gives one worker's calls access to maps and lists. A call's writes go to a draft of their own, which is
// discarded if the call traps.
type collections struct {
	worker *worker
	draft  *store.Draft
	space  []byte
	// written holds the keys that the call has put entries for, by their index in the call.
	written map[uint32]bool
	buf     []byte
	// read counts what the call has read against its budget.
	read int
}

func newCollections(w *worker) collections {
	a := w.actor
	return collections{
		worker: w, draft: a.engine.draft.Stack(), space: store.Collections.Of(a.name), written: map[uint32]bool{},
	}
}

// locate returns an entry's key in the store, and the prefix of its collection. Both are valid until the next use.
func (c *collections) locate(of abi.Collection, entry []byte) (prefix, key []byte) {
	c.buf = store.AppendScoped(append(c.buf[:0], c.space...), c.worker.entries[of.Key].key())
	c.buf = append(wire.String(c.buf, c.worker.actor.desc.Collections[of.Index]), entry...)
	return c.buf[:len(c.buf)-len(entry)], c.buf
}

// none reports whether the key is known to have no entries, which spares a read.
func (c *collections) none(of abi.Collection) bool {
	return !c.worker.states[of.Key].Collections && !c.written[of.Key]
}

func (c *collections) Get(of abi.Collection, entry []byte) ([]byte, bool, error) {
	if c.none(of) {
		return nil, false, nil
	}
	_, key := c.locate(of, entry)
	stored, err := c.draft.Get(key)
	if stored == nil {
		return nil, false, err
	}
	value, err := c.body(stored)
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
	prefix, key := c.locate(of, entry)
	both := slices.Concat(key, []byte{collectionVersion}, value)
	c.draft.Set(prefix, both[:len(key):len(key)], both[len(key):])
	c.written[of.Key] = true
	return nil
}

func (c *collections) Delete(of abi.Collection, entry []byte) error {
	if !c.none(of) {
		_, key := c.locate(of, entry)
		c.draft.Set(nil, slices.Clone(key), nil)
	}
	return nil
}

func (c *collections) Scan(of abi.Collection, from []byte, reverse bool) (entry, value []byte, ok bool, err error) {
	if c.none(of) {
		return nil, nil, false, nil
	}
	prefix, key := c.locate(of, from)
	var found store.Change
	switch {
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

func (c *collections) discard() {
	c.draft.Discard()
	clear(c.written)
}

// apply merges the call's writes into the engine's draft, and records which keys have entries.
func (c *collections) apply() error {
	a := c.worker.actor
	if len(a.desc.Collections) == 0 {
		return nil
	}
	defer c.discard()
	c.draft.Merge()
	for i, e := range c.worker.entries {
		s := &c.worker.states[i]
		has := s.Collections || c.written[uint32(i)]
		// Being sure costs a read, and matters only when the key has nothing else to store.
		if has && s.Bare() {
			last, err := a.engine.draft.Last(store.AppendScoped(c.space, e.key()), nil)
			if err != nil {
				return err
			}
			has = last.Key != nil
		}
		if has != s.Collections {
			s.Collections, s.changed = has, true
		}
	}
	return nil
}
