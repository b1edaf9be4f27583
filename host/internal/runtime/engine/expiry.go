package engine

import (
	"cmp"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// A key expires when the watermark is state_ttl past its last record and it has no timers. The time is rounded up to
// 1/expirySteps of state_ttl, so that a busy key is not written for every record.
const expirySteps = 16

// extendExpiry notes that a key was in use at time t.
func (a *actor) extendExpiry(e *entry, t int64) {
	ttl := int64(a.spec.StateTTL)
	step := max(ttl/expirySteps, 1)
	expires := add(t, ttl)
	if over := expires % step; over > 0 {
		expires = add(expires, step-over)
	}
	if e.expires == 0 || expires > e.expires {
		a.table.edit(e, func(s *store.KeyState) { s.Expires = cmp.Or(expires, 1) })
	}
}

// expireAt fires a key's timers up to a watermark, and then clears the key if it has expired.
func (a *actor) expireAt(e *entry, watermark int64) error {
	if a.table.due(e, record.EventClock, watermark) {
		if err := a.wake([]*entry{e}, watermark, false); err != nil {
			return err
		}
	}
	if !a.table.due(e, expiryClock, watermark) {
		return nil
	}
	return a.expireAll([]*entry{e})
}

func (a *actor) expirePerKey(entries []*entry) error {
	for _, e := range entries {
		if e.expires == 0 {
			continue
		}
		watermark, err := a.keyWatermark(e.key(), nil)
		if err == nil {
			err = a.expireAt(e, watermark)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *actor) expireAll(entries []*entry) error {
	var s store.KeyState
	for _, e := range entries {
		a.table.read(e, &s)
		if s.Expires = 0; a.spec.StateTTL == 0 {
			a.table.write(e, &s) // The option has been taken out since.
			continue
		}
		if s.Collections {
			if err := a.clearCollections(e.key()); err != nil {
				return err
			}
		}
		// Keep the clock, or a late record would reopen a window that has been emitted.
		a.table.write(e, &store.KeyState{Clock: s.Clock})
		a.stats.Expired++
	}
	return nil
}

func (a *actor) clearCollections(key []byte) error {
	prefix := store.AppendScoped(store.Collections.Of(a.name), key)
	a.engine.residents.release(string(prefix))
	for before := []byte(nil); ; {
		last, err := a.engine.draft.Last(prefix, before)
		if last.Key == nil || err != nil {
			return err
		}
		a.engine.draft.Set(nil, last.Key, nil)
		before = last.Key
	}
}
