package engine

import (
	"errors"
	"fmt"
	"slices"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// A startError is the failure to replace an instance, for which no record is to blame.
type startError struct{ cause error }

func (e *startError) Error() string { return "cannot start a new instance: " + e.cause.Error() }

// finish applies the effects of a job that succeeded. After a trap it discards them and the instance, and retries
// smaller parts of the job until one record or timer fails alone.
func (w *worker) finish(j job, outcome error) error {
	if outcome == nil {
		w.actor.traps.succeeded(j)
		w.actor.called(w.last)
		return w.apply(j)
	}
	w.abandon()
	var trap *abi.Trap
	switch {
	case errors.Is(outcome, abi.ErrOverBudget):
		return w.divide(j)
	case !errors.As(outcome, &trap):
		return outcome
	case j.size() > 1:
		w.actor.traps.warnOfTimeout(w.actor, trap)
		cuts := splitPoints(j.size(), trap)
		for i := range cuts[1:] {
			if err := w.retry(j.slice(cuts[i], cuts[i+1])); err != nil {
				return err
			}
		}
		return nil
	case len(j.items) == 1:
		return w.blameRecord(j, trap)
	default:
		return w.blameTimer(j, trap)
	}
}

func (w *worker) retry(j job) error {
	if halted := w.actor.engine.cfg.Halted; halted != nil {
		if err := halted(); err != nil {
			return err
		}
	}
	return w.finish(j, w.call(j))
}

// splitPoints returns the boundaries, including 0 and n, at which to split a job of n records or keys.
func splitPoints(n int, trap *abi.Trap) []int {
	cuts := []int{0, n / 2, n}
	if at := trap.Suspect; at >= 0 && at < n {
		// The records before the suspect ran cleanly, though perhaps too slowly together.
		if cuts = []int{0, at, at + 1, n}; errors.Is(trap, abi.ErrTimeout) {
			cuts = slices.Insert(cuts, 1, at/2)
		}
	}
	return slices.Compact(cuts)
}

func (w *worker) blameRecord(j job, trap *abi.Trap) error {
	a, it := w.actor, &j.items[0]
	if a.table.due(it.entry, record.EventClock, it.Watermark) {
		// The call fired timers first, and the fault may be theirs.
		if err := w.retry(job{wakes: []wake{{entry: it.entry, until: it.Watermark}}}); err != nil {
			return err
		}
		return w.retry(j)
	}
	a.reject(it, trap.Error())
	return a.traps.count(a, trap)
}

// blameTimer fires a key's timers one at a time, and drops the one that fails.
func (w *worker) blameTimer(j job, trap *abi.Trap) error {
	a, e, until := w.actor, j.wakes[0].entry, j.wakes[0].until
	timers := func() []record.Timer {
		var s store.KeyState
		a.table.read(e, &s)
		return s.Timers
	}
	if len(j.wakes[0].only) == 0 {
		for _, t := range timers() {
			if (j.ending || t.Clock == record.WallClock && t.Time <= a.step.now) && slices.Contains(timers(), t) {
				one := job{wakes: []wake{{e, record.NoTime, []record.Timer{t}}}, ending: j.ending}
				if err := w.retry(one); err != nil {
					return err
				}
			}
		}
		for !j.ending && a.table.due(e, record.EventClock, until) {
			t := timers()[0]
			if err := w.retry(job{wakes: []wake{{e, t.Time, []record.Timer{t}}}}); err != nil {
				return err
			}
		}
		return nil
	}
	guilty := j.wakes[0].only[0]
	a.table.edit(e, func(s *store.KeyState) { s.Timers = without(s.Timers, guilty) })
	a.rejectTimer(e, guilty.Clock, guilty.Time, trap.Error())
	a.stats.Traps++
	return nil
}

// At the end of the input, an actor that has had this many traps and no success fails the run.
const minTrapsToGiveUp = 2

// A trapCount tells a broken actor from bad records.
type trapCount struct {
	inRow         int
	everSucceeded bool
	last          error
	warned        bool
}

// warnOfTimeout logs once why the pipeline stalls: finding the slow record takes several more timeouts.
func (c *trapCount) warnOfTimeout(a *actor, trap *abi.Trap) {
	if !c.warned && errors.Is(trap, abi.ErrTimeout) {
		c.warned = true
		a.engine.cfg.Log.Warn("a batch took too long, and is tried again in parts; "+
			"if the actor is only slow, raise its timeout", "node", a.name, "timeout", a.spec.Timeout)
	}
}

func (c *trapCount) succeeded(j job) {
	if len(j.items) > 0 {
		c.inRow, c.everSucceeded = 0, true
	}
}

func (c *trapCount) count(a *actor, trap *abi.Trap) error {
	a.stats.Traps++
	if a.engine.replaying {
		return nil
	}
	c.last = trap
	if c.inRow++; c.inRow < a.spec.MaxTraps {
		return nil
	}
	return fmt.Errorf("it crashed %d times in a row, so the pipeline stops and leaves its input unread; "+
		"mend the actor, or raise max_traps to set such records aside. The last crash: %w", c.inRow, trap)
}

func (c *trapCount) atEnd(a *actor) error {
	if c.everSucceeded || c.inRow < minTrapsToGiveUp || !a.finished() {
		return nil
	}
	return fmt.Errorf("it crashed on all %d of its records; mend the actor. The last crash: %w", c.inRow, c.last)
}
