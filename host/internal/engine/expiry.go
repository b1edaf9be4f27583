package engine

import (
	"cmp"

	"github.com/brume-edge/brume/host/internal/abi"
	"github.com/brume-edge/brume/host/internal/record"
	"github.com/brume-edge/brume/host/internal/store"
)

// A key expires when the watermark is state_ttl past its last record and it has no
// timers. The time is rounded up to this share of state_ttl, so that a busy key whose
// state stays the same is not written with every record.
const expirySteps = 16

// expiry returns the key's time on the expiry clock.
func (e *entry) expiry() int64 {
	if e.Expires == 0 || len(e.Timers) > 0 {
		return record.EndOfTime
	}
	return e.Expires
}

// prolong notes that a key was in use at time t.
func (a *actor) prolong(e *entry, t int64) {
	ttl := int64(a.spec.StateTTL)
	step := max(ttl/expirySteps, 1)
	expires := add(t, ttl)
	if over := expires % step; over > 0 {
		expires = add(expires, step-over)
	}
	if e.Expires == 0 || expires > e.Expires {
		a.setExpires(e, cmp.Or(expires, 1))
	}
}

func (a *actor) setExpires(e *entry, t int64) {
	e.Expires = t
	a.table.touch(e)
	a.table.reindex(e)
}

// expireAt brings one key up to a watermark.
func (a *actor) expireAt(e *entry, watermark int64) error {
	if e.due(abi.EventClock, watermark) {
		if err := a.wake([]*entry{e}, watermark, false); err != nil {
			return err
		}
	}
	if e.expiry() > watermark {
		return nil
	}
	return a.expireAll([]*entry{e})
}

func (a *actor) expirePerKey(entries []*entry) error {
	for _, e := range entries {
		if e.Expires == 0 {
			continue
		}
		watermark, err := a.keyWatermark(e.key, nil)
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
	for _, e := range entries {
		if a.setExpires(e, 0); a.spec.StateTTL == 0 {
			continue // The option has been taken out since.
		}
		prefix := store.AppendScoped(store.Collections.Of(a.name), e.key)
		for before := []byte(nil); e.Collections; {
			last, err := a.engine.draft.Last(prefix, before)
			if err != nil {
				return err
			}
			if before, e.Collections = last.Key, last.Key != nil; e.Collections {
				a.engine.draft.Set(nil, last.Key, nil)
			}
		}
		e.KeyState = a.table.blank()
		a.table.resize(e)
		a.stats.Expired++
	}
	return nil
}
