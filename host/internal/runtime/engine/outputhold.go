package engine

import (
	"slices"
	"sort"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// Where an actor's keys have clocks of their own, a result's watermark holds only for its key. What follows
// that actor must also wait for the results that it still holds for the others. This file says how early those can be.

// A firing is the place in a step of a result that was held, and the least watermark among the results from there on.
type firing struct {
	seq       int32
	watermark int64
}

// updateOutputHold works out the time before which the actor will emit no more results. Call it once they are in order.
func (a *actor) updateOutputHold() (err error) {
	if a.outputHold, a.fired = record.EndOfTime, a.fired[:0]; !a.perDevice {
		return nil
	}
	from := record.EndOfTime
	for _, in := range a.upstream {
		from = min(from, add(in.clock.current(), -maxSkew))
	}
	first, err := a.firstAwaited(from)
	if first != record.EndOfTime {
		a.outputHold = add(first, -1)
	}
	least := a.outputHold
	for _, r := range slices.Backward(a.order) {
		if (r.index == byTimer || a.buffer != nil) && r.watermark < least && r.watermark >= from {
			least = r.watermark
			a.fired = append(a.fired, firing{r.seq, least})
		}
	}
	return err
}

// firstAwaited returns the first event time, not before from, at which the actor has a timer or releases a record.
func (a *actor) firstAwaited(from int64) (int64, error) {
	first, err := a.table.firstFrom(record.EventClock, from)
	if err != nil || a.buffer == nil {
		return first, err
	}
	held, err := a.buffer.first()
	return min(first, held), err
}

// ancestors are the actors whose results can reach a node.
type ancestors []*actor

// outputHold returns the time before which they will emit no more results after this step.
func (all ancestors) outputHold() int64 {
	least := record.EndOfTime
	for _, a := range all {
		least = min(least, a.outputHold)
	}
	return least
}

// outputHoldAt is holding from one place in this step, so that it is the same however records are batched.
func (all ancestors) outputHoldAt(seq int32) int64 {
	least := all.outputHold()
	for _, a := range all {
		// fired runs backwards.
		if later := sort.Search(len(a.fired), func(i int) bool { return a.fired[i].seq < seq }); later > 0 {
			least = min(least, a.fired[later-1].watermark)
		}
	}
	return least
}
