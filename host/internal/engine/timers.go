package engine

import (
	"bytes"
	"maps"
	"slices"

	"github.com/brume-edge/brume/host/internal/abi"
	"github.com/brume-edge/brume/host/internal/record"
	"github.com/brume-edge/brume/host/internal/store"
	"github.com/brume-edge/brume/host/internal/wire"
)

// expiryClock indexes the keys by when state_ttl ends them, beside the ABI's two clocks.
const expiryClock abi.Clock = 2

// maxWakes bounds the keys in one call for timers.
const maxWakes = 1024

// indexed is the value of every entry in an index: just its version.
var indexed = []byte{1}

// A timerIndex lists an actor's keys by their earliest timer on each clock. It lives
// in the store, so a key with a timer need not stay in memory.
type timerIndex struct {
	draft    *store.Draft
	prefixes [expiryClock + 1][]byte
	// next is at or before the first time on each clock; EndOfTime if there is none.
	next [expiryClock + 1]int64
}

func newTimerIndex(draft *store.Draft, node string) (timerIndex, error) {
	x := timerIndex{draft: draft}
	for clock := range expiryClock + 1 {
		x.prefixes[clock], x.next[clock] = append(store.Timers.Of(node), byte(clock)), record.NoTime
		if _, _, err := x.keys(clock, nil, record.NoTime); err != nil {
			return x, err
		}
	}
	return x, nil
}

func (x *timerIndex) any() bool {
	return min(x.next[abi.EventClock], x.next[abi.WallClock]) != record.EndOfTime
}

// move changes a key's time on a clock. EndOfTime stands for none.
func (x *timerIndex) move(clock abi.Clock, key []byte, from, to int64) {
	if from == to {
		return
	}
	prefix := x.prefixes[clock]
	at := func(t int64) []byte {
		return append(store.AppendTime(append(make([]byte, 0, len(prefix)+8+len(key)), prefix...), t), key...)
	}
	if from != record.EndOfTime {
		x.draft.Flip(prefix, at(from), nil)
	}
	if to != record.EndOfTime {
		x.draft.Flip(prefix, at(to), indexed)
		x.next[clock] = min(x.next[clock], to)
	}
}

// keys returns up to maxWakes keys that are due at until, starting at the index entry
// from, and the entry to go on from, which is nil after the last.
func (x *timerIndex) keys(clock abi.Clock, from []byte, until int64) (keys [][]byte, rest []byte, err error) {
	if x.next[clock] > until {
		return nil, nil, nil
	}
	prefix := x.prefixes[clock]
	if from == nil {
		first, err := x.draft.First(prefix, nil)
		if x.next[clock] = record.EndOfTime; first.Key == nil {
			return nil, nil, err
		}
		t, _, ok := store.CutTime(first.Key[len(prefix):])
		if !ok {
			return nil, nil, wire.ErrMalformed
		}
		if from, x.next[clock] = first.Key, t; t > until {
			return nil, nil, nil
		}
	}
	keys, err = x.draft.Keys(store.Range{From: from, To: store.AppendTime(slices.Clip(prefix), min(until, record.EndOfTime-1)+1)}, maxWakes)
	if len(keys) == maxWakes {
		rest = append(bytes.Clone(keys[maxWakes-1]), 0)
	}
	for i, key := range keys {
		var ok bool
		if _, keys[i], ok = store.CutTime(key[len(prefix):]); !ok {
			return nil, nil, wire.ErrMalformed
		}
	}
	return keys, rest, err
}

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
	event, wall, expiry := e.earliest(abi.EventClock), e.earliest(abi.WallClock), e.expiry()
	a.table.touch(e)
	room := cap(e.Timers)
	if e.Timers = append(e.Timers[:0], timers...); cap(e.Timers) != room {
		a.table.resize(e)
	}
	a.timers.move(abi.EventClock, e.key, event, e.earliest(abi.EventClock))
	a.timers.move(abi.WallClock, e.key, wall, e.earliest(abi.WallClock))
	a.timers.move(expiryClock, e.key, expiry, e.expiry())
}

// eachDue calls visit with the entries that are due on a clock, some at a time.
func (a *actor) eachDue(clock abi.Clock, until int64, visit func([]*entry) error) error {
	for from := []byte(nil); ; {
		keys, rest, err := a.timers.keys(clock, from, until)
		if err != nil || len(keys) == 0 {
			return err
		}
		entries, err := a.table.getAll(keys)
		if err != nil {
			return err
		}
		if err := visit(entries); err != nil || rest == nil {
			return err
		}
		from = rest
	}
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
	if !a.timers.any() && a.spec.StateTTL == 0 || !slices.Contains(a.upstream, a.step.input) {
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
		next = min(next, a.timers.next[abi.WallClock])
	}
	return next
}
