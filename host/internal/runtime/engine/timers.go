package engine

import (
	"maps"
	"slices"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// maxWakes bounds the keys in one call for timers.
const maxWakes = 1024

func (a *actor) hasTimers() bool {
	return min(a.table.timers[record.EventClock].next(), a.table.timers[record.WallClock].next()) != record.EndOfTime
}

func (a *actor) wake(entries []*entry, until int64, ending bool) error {
	a.wakes = a.wakes[:0]
	for _, e := range entries {
		a.wakes = append(a.wakes, wake{entry: e, until: until})
	}
	return a.dispatch(job{wakes: a.wakes, ending: ending})
}

func (a *actor) fireWallTimers() error {
	return a.table.eachDue(record.WallClock, a.step.now, func(entries []*entry) error {
		return a.wake(entries, record.NoTime, false)
	})
}

// fireEventTimers brings every key up to the watermark that the step ends with.
func (a *actor) fireEventTimers() error {
	if !a.keyClocks() {
		if err := a.dropKeyClocks(); err != nil {
			return err
		}
	}
	switch {
	case a.ended():
		return a.end()
	case a.perKey:
		return a.firePerKey()
	case a.keyClocks():
		return a.fireKeyClocks()
	}
	until := a.inputWatermark(nil)
	if a.buffer != nil {
		until = a.buffer.watermark
	}
	until = max(until, a.watermark)
	err := a.table.eachDue(record.EventClock, until, func(entries []*entry) error {
		return a.wake(entries, until, false)
	})
	if err == nil {
		err = a.table.eachDue(expiryClock, until, a.expireAll)
	}
	a.watermark = until
	return err
}

func (a *actor) firePerKey() error {
	if !a.hasTimers() && a.spec.StateTTL == 0 || !a.fedBy(a.step.input) {
		return nil
	}
	fire := func(entries []*entry) error {
		var wakes []wake
		for _, e := range entries {
			until, err := a.keyWatermark(e.key(), nil)
			if err != nil {
				return err
			}
			if a.table.due(e, record.EventClock, until) {
				wakes = append(wakes, wake{entry: e, until: until})
			}
		}
		return a.dispatch(job{wakes: wakes})
	}
	if a.step.input.ended {
		return a.table.eachDue(record.EventClock, record.EndOfTime-1, fire)
	}
	for keys := range slices.Chunk(slices.Sorted(maps.Keys(a.step.keys())), maxWakes) {
		entries := make([]*entry, len(keys))
		for i, key := range keys {
			entries[i], _ = a.table.reserve([]byte(key))
		}
		if err := a.table.fetch(); err != nil {
			return err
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
	for _, clock := range []record.TimerClock{record.EventClock, record.WallClock} {
		err := a.table.eachDue(clock, record.EndOfTime-1, func(entries []*entry) error {
			return a.wake(entries, record.NoTime, true)
		})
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
		next = min(next, a.table.timers[record.WallClock].next())
	}
	return next
}
