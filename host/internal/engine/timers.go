package engine

import (
	"maps"
	"slices"

	"github.com/brume-edge/brume/host/internal/abi"
	"github.com/brume-edge/brume/host/internal/record"
)

// maxWakes bounds the keys in one call for timers.
const maxWakes = 1024

// earliest returns the time of the first timer on a clock, or EndOfTime.
func (e *entry) earliest(clock abi.Clock) int64 {
	for _, t := range e.Timers {
		if t.Clock == clock {
			return min(t.Time, record.EndOfTime-1)
		}
	}
	return record.EndOfTime
}

func (e *entry) due(clock abi.Clock, at int64) bool {
	return len(e.Timers) > 0 && e.earliest(clock) <= min(at, record.EndOfTime-1)
}

func (a *actor) setTimers(e *entry, timers []abi.Timer) {
	if slices.Equal(e.Timers, timers) {
		return
	}
	a.table.touch(e)
	room := cap(e.Timers)
	if e.Timers = append(e.Timers[:0], timers...); cap(e.Timers) != room {
		a.table.resize(e)
	}
	a.table.reindex(e)
}

func (a *actor) hasTimers() bool {
	return min(a.table.timers[abi.EventClock].next(), a.table.timers[abi.WallClock].next()) != record.EndOfTime
}

// eachDue calls visit with the entries that are due on a clock, some at a time.
func (a *actor) eachDue(clock abi.Clock, until int64, visit func([]*entry) error) error {
	due, err := a.table.due(clock, until)
	for entries := range slices.Chunk(due, maxWakes) {
		if err = visit(entries); err != nil {
			break
		}
	}
	return err
}

func (a *actor) wake(entries []*entry, until int64, ending bool) error {
	wakes := make([]wake, len(entries))
	for i, e := range entries {
		wakes[i] = wake{entry: e, until: until}
	}
	return a.dispatch(job{wakes: wakes, ending: ending})
}

func (a *actor) fireWallTimers() error {
	return a.eachDue(abi.WallClock, a.step.now, func(entries []*entry) error {
		return a.wake(entries, record.NoTime, false)
	})
}

// fireEventTimers brings every key up to the watermark that the step ends with.
func (a *actor) fireEventTimers() error {
	switch {
	case a.ended():
		return a.end()
	case a.perKey:
		return a.firePerKey()
	}
	until := a.reach(nil)
	err := a.eachDue(abi.EventClock, until, func(entries []*entry) error { return a.wake(entries, until, false) })
	if err == nil {
		err = a.eachDue(expiryClock, until, a.expireAll)
	}
	a.watermark = until
	return err
}

func (a *actor) firePerKey() error {
	if !a.hasTimers() && a.spec.StateTTL == 0 || !slices.Contains(a.upstream, a.step.input) {
		return nil
	}
	fire := func(entries []*entry) error {
		var wakes []wake
		for _, e := range entries {
			until, err := a.keyWatermark(e.key, nil)
			if err != nil {
				return err
			}
			if e.due(abi.EventClock, until) {
				wakes = append(wakes, wake{entry: e, until: until})
			}
		}
		return a.dispatch(job{wakes: wakes})
	}
	if a.step.input.ended {
		return a.eachDue(abi.EventClock, record.EndOfTime-1, fire)
	}
	for keys := range slices.Chunk(slices.Sorted(maps.Keys(a.step.keys())), maxWakes) {
		var entries []*entry
		for _, key := range keys {
			e, err := a.table.get([]byte(key))
			if err != nil {
				return err
			}
			entries = append(entries, e)
		}
		if err := fire(entries); err != nil {
			return err
		}
		if err := a.expirePerKey(entries); err != nil {
			return err
		}
	}
	return nil
}

// end fires every timer that is left, once.
func (a *actor) end() error {
	for _, clock := range []abi.Clock{abi.EventClock, abi.WallClock} {
		err := a.eachDue(clock, record.EndOfTime-1, func(entries []*entry) error { return a.wake(entries, record.NoTime, true) })
		if err != nil {
			return err
		}
	}
	return nil
}

// NextWake returns when Tick is next needed for a wall-clock timer, or record.EndOfTime.
func (e *Engine) NextWake() int64 {
	next := record.EndOfTime
	for _, a := range e.actors {
		next = min(next, a.table.timers[abi.WallClock].next())
	}
	return next
}
