package engine

import (
	"sort"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// When an actor's keys have their own clocks, a result's watermark applies only to its key. Nodes downstream must also
// wait for the results that other keys have yet to emit. An actor's output hold is the earliest time of those.

// A firing is the Seq of a result that had been waiting, with the least watermark among the results from there on.
type firing struct {
	seq       int32
	watermark int64
}

// holdFrom returns the time before which nothing that the actor waits for holds up others.
func (a *actor) holdFrom() int64 {
	from := record.EndOfTime
	for _, in := range a.upstream {
		from = min(from, add(in.clock.current(), -maxSkew))
	}
	return from
}

// noteFiring takes the results in their order.
func (a *actor) noteFiring(f firing) {
	a.dropFiringsFrom(f.watermark)
	a.fired = append(a.fired, f)
}

func (a *actor) dropFiringsFrom(watermark int64) {
	for len(a.fired) > 0 && a.fired[len(a.fired)-1].watermark >= watermark {
		a.fired = a.fired[:len(a.fired)-1]
	}
}

// updateOutputHold computes the actor's output hold. Call it after publish.
func (a *actor) updateOutputHold() error {
	if a.outputHold = record.EndOfTime; !a.perDevice {
		return nil
	}
	first, err := a.firstAwaited(a.holdFrom())
	if first != record.EndOfTime {
		a.outputHold = add(first, -1)
	}
	a.dropFiringsFrom(a.outputHold)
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

// outputHold returns the least of their output holds at the end of this step.
func (all ancestors) outputHold() int64 {
	least := record.EndOfTime
	for _, a := range all {
		least = min(least, a.outputHold)
	}
	return least
}

// outputHoldAt is outputHold as of one Seq in this step, which makes it independent of how records are batched.
func (all ancestors) outputHoldAt(seq int32) int64 {
	least := all.outputHold()
	for _, a := range all {
		if i := sort.Search(len(a.fired), func(i int) bool { return a.fired[i].seq >= seq }); i < len(a.fired) {
			least = min(least, a.fired[i].watermark)
		}
	}
	return least
}
