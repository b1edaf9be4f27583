package engine

import (
	"cmp"
	"errors"
	"math"
	"time"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/core/record"
)

// This file keeps each call small. A call that reads or emits too much is abandoned and made again in parts:
// for fewer records or keys, or for a shorter stretch of one key's timers. That changes no result.

// limits bound the memory of a step, whatever it does. Tests have smaller ones.
type limits struct {
	// call bounds the bytes that a call emits, and those that it reads from collections, each with its overhead.
	call int
	// items is how many records an actor takes at a time.
	items int
	// unsorted is how many bytes of results an actor holds before it sorts them into a spool.
	unsorted int
	// spooled bounds the compressed results that a step holds in memory. The rest go to a file.
	spooled int64
}

var defaultLimits = limits{call: 16 << 20, items: 1 << 14, unsorted: 16 << 20, spooled: 16 << 20}

// readOverhead counts for each read of a collection, as one usually leads to a result.
const readOverhead = 128

// budget returns the job's abi.Call.Budget.
func (j job) budget(callBudget int) int {
	switch {
	case j.whole || len(j.wakes) == 1 && j.wakes[0].only != nil:
		return 0
	case j.ending && len(j.wakes) == 1: // In parts, the first of its timers would not be told of the end.
		return 2 * callBudget
	}
	return callBudget
}

// dispatch runs a job, in parts if the actor's calls have been large.
func (a *actor) dispatch(j job) error {
	return a.inParts(j, len(a.workers), a.dispatchPart)
}

// inParts runs a job in parts that are enough for so many calls each.
func (a *actor) inParts(j job, calls int, run func(job) error) error {
	for j.size() > 0 {
		n := min(j.size(), cmp.Or(calls*a.callSize, math.MaxInt))
		part := j.slice(0, n)
		j = j.slice(n, j.size())
		if err := run(part); err != nil {
			return err
		}
		if err := a.engine.relieve(false); err != nil {
			return err
		}
	}
	return nil
}

// fitCalls sizes the next calls by what one that succeeded has cost.
func (a *actor) fitCalls(size, cost int) {
	switch limits := &a.engine.cfg.limits; {
	case cost > limits.call/2:
		a.callSize = max(size/2, 1)
	case cost < limits.call/8 && size >= a.callSize:
		a.callSize = min(2*a.callSize, limits.items)
	}
}

// divide runs a job that has passed its budget.
func (w *worker) divide(j job) error {
	a := w.actor
	if j.size() > 1 {
		a.callSize = max(j.size()/4, 1)
		return a.inParts(j, 1, w.retry)
	}
	var e *entry
	until, enough := record.EndOfTime, math.MaxInt
	switch {
	case len(j.items) == 1:
		e, until = j.items[0].entry, j.items[0].Watermark
	case j.ending: // An actor may set timers for ever, so this goes only as far as it must.
		e, enough = j.wakes[0].entry, 4*a.engine.cfg.limits.call
	default:
		e, until = j.wakes[0].entry, j.wakes[0].until
	}
	if j.whole = !a.table.due(e, record.EventClock, until); !j.whole {
		if err := w.fireInStages(e, until, enough); err != nil {
			return err
		}
	}
	return w.retry(j)
}

// fireInStages fires a key's event timers up to a watermark, or until that has cost enough.
func (w *worker) fireInStages(e *entry, until int64, enough int) error {
	a := w.actor
	for span := int64(0); enough > 0 && a.table.due(e, record.EventClock, until); {
		first := a.table.times(e)[record.EventClock]
		j := job{wakes: []wake{{entry: e, until: min(until, add(first, span))}}, whole: span == 0}
		outcome := w.call(j)
		if errors.Is(outcome, abi.ErrOverBudget) {
			w.abandon()
			span /= 4
			continue
		}
		if err := w.finish(j, outcome); err != nil {
			return err
		}
		if enough -= w.cost; w.cost < a.engine.cfg.limits.call/4 {
			span = add(span, max(span, int64(time.Millisecond)))
		}
		if err := a.engine.relieve(false); err != nil {
			return err
		}
	}
	return nil
}

// relieveEvery is how many records a loop passes on between two calls of relieve.
const relieveEvery = 256

// relieve lets the caller store what a long step has done so far. With evict, no entry may be in use.
func (e *Engine) relieve(evict bool) (err error) {
	if e.cfg.Relieve != nil {
		e.cache.pinned = true
		err = e.cfg.Relieve()
		e.cache.pinned = false
	}
	if evict {
		e.cache.trim()
	}
	return err
}
