package engine

import (
	"bytes"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// This file applies idle_after to an input with watermark = "per_key". Each key has a wall-clock timer for the next
// check of its silence, so a key costs nothing until then.

// maxSwept bounds the stored clocks that one step sweeps.
const maxSwept = 1 << 14

// idleKeys advances the watermarks of the silent keys that an actor waits for, and adds them to the step's timeline.
func (in *input) idleKeys(s *step) error {
	if s.now-in.caughtUp < int64(in.spec.IdleAfter) {
		return nil
	}
	var actors []*actor
	for _, a := range in.engine.actors {
		if a.fedBy(in) {
			actors = append(actors, a)
		}
	}
	check := func(entries []*entry) error {
		for _, e := range entries {
			if err := in.checkSilence(s, e, actors); err != nil {
				return err
			}
		}
		return nil
	}
	if err := in.keys.eachDue(record.WallClock, s.now, check); err != nil {
		return err
	}
	unwatched, err := in.sweep()
	if err != nil {
		return err
	}
	return check(unwatched)
}

// checkSilence advances or forgets a silent key's watermark if that is due, and schedules the next check.
func (in *input) checkSilence(s *step, e *entry, actors []*actor) error {
	c := perKeyClockOf(e)
	since := max(c.heard, in.caughtUp)
	if idle := add(since, int64(in.spec.IdleAfter)); s.now < idle {
		in.checkAt(e, idle)
		return nil
	}
	awaited, err := firstAwaited(actors, e.key())
	if err != nil {
		return err
	}
	watermark := add(add(c.latest, s.now-since), -in.clock.delay)
	switch life := clockLife(actors); {
	case awaited == record.EndOfTime && life == 0, watermark == record.NoTime:
		in.checkAt(e, record.EndOfTime)
	case awaited == record.EndOfTime && s.now-c.heard >= life:
		in.keys.write(e, &store.KeyState{})
	case awaited == record.EndOfTime:
		in.checkAt(e, add(c.heard, life))
	case awaited > watermark:
		in.checkAt(e, add(s.now, between(watermark, awaited)))
	case watermark > c.watermark:
		// The timer stays due, so the next check sees any timers that the actors set in response.
		c.watermark = watermark
		in.setPerKeyClock(e, c)
		in.watch(e)
		s.timeline = append(s.timeline, record.Record{Key: e.key(), Seq: lastSeq, Watermark: watermark})
	}
	return nil
}

// firstAwaited returns the first event time at which one of the actors has a timer or an expiry for a key, or
// EndOfTime.
func firstAwaited(actors []*actor, key []byte) (int64, error) {
	first := record.EndOfTime
	for _, a := range actors {
		e, err := a.table.get(key)
		if err != nil {
			return 0, err
		}
		times := a.table.times(e)
		first = min(first, times[record.EventClock], times[expiryClock])
	}
	return first, nil
}

// clockLife returns the silence after which a key's clock is forgotten: the longest state_ttl.
// It is 0, for never, if an actor that waits for event time has none, as that one must still know what is late.
func clockLife(actors []*actor) (life int64) {
	for _, a := range actors {
		if a.desc.EventTimers && a.spec.StateTTL == 0 {
			return 0
		}
		life = max(life, int64(a.spec.StateTTL))
	}
	return life
}

// checkAt schedules the next check of a key's silence. EndOfTime cancels it.
func (in *input) checkAt(e *entry, t int64) { in.setTimer(e, record.WallClock, t) }

// watch schedules a check for when a key can first be idle, unless one comes sooner.
func (in *input) watch(e *entry) {
	if in.spec.IdleAfter == 0 {
		return
	}
	idle := add(perKeyClockOf(e).heard, int64(in.spec.IdleAfter))
	if idle != record.NoTime && !in.keys.due(e, record.WallClock, idle) {
		in.checkAt(e, idle)
	}
}

// watch schedules a check of these keys at the inputs, since the actor's timers for them may have changed.
func (a *actor) watch(entries []*entry) error {
	for _, in := range a.upstream {
		if in.keys == nil || in.spec.IdleAfter == 0 {
			continue
		}
		for _, e := range entries {
			clock, err := in.keys.get(e.key())
			if err != nil {
				return err
			}
			in.watch(clock)
		}
	}
	return nil
}

// sweep returns the next stored clocks that have no check scheduled. It visits them all once in each run, since they
// may have been stored before idle_after was set.
func (in *input) sweep() (entries []*entry, err error) {
	rest, seen := in.unswept, 0
	if in.unswept = nil; rest == nil || !in.keys.hadKeys {
		return nil, nil
	}
	var s store.KeyState
	err = in.keys.cache.store.Scan(*rest, func(key, value []byte) bool {
		if seen++; seen > maxSwept {
			in.unswept = &store.Range{From: bytes.Clone(key), To: rest.To}
			return false
		}
		// One that is malformed fails in fetch.
		if start := len(in.keys.prefix) + 1; len(key) >= start &&
			(s.Parse(value, in.keys.names) != nil || timesOf(&s)[record.WallClock] == record.EndOfTime) {
			e, _ := in.keys.reserve(key[start:])
			entries = append(entries, e)
		}
		return true
	})
	if err != nil {
		return nil, err
	}
	return entries, in.keys.fetch()
}
