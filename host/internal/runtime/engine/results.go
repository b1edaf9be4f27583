package engine

import (
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// A result is something that an actor emitted or failed at, waiting to be put in order.
type result struct {
	record.Record
	port *port
	// letter is set for a failure. With port also set, it is for a late record that no node reads.
	letter *store.DeadLetter
	// index is that of the item that caused the result. For a timer it is byTimer, and timerKey is the timer's key.
	index    int32
	timerKey []byte
}

// byTimer sorts a timer's result after those of the records at the same position, which came before it was due.
const byTimer = lastSeq

// itemResult adds a result at the position of the item that caused it.
func (a *actor) itemResult(it *item) *result {
	r := a.results.add()
	r.Record = *it.Record.Record
	r.Watermark, r.index = it.Watermark, it.index
	return r
}

// timerResult adds a timer's result just before the watermark that made it due.
func (a *actor) timerResult(e *entry, clock record.TimerClock, t int64) *result {
	r := a.results.add()
	*r = result{index: byTimer, timerKey: e.key(), Record: record.Record{
		Key: e.key(), Time: t, Arrival: a.step.now, Seq: firstSeq, Watermark: a.watermark, Device: a.device(e.key()),
		Origin: record.TimerOrigin,
	}}
	if clock == record.EventClock {
		r.Seq, r.Watermark = a.reached(e, t), max(add(t, -1), a.watermark)
	}
	return r
}

// reached returns the Seq at which the actor's watermark for a key reached t.
func (a *actor) reached(e *entry, t int64) int32 {
	switch {
	case a.keyClocks():
		if a.itemsOf == nil {
			a.itemsOf = map[*entry][]*item{}
			for i := range a.items {
				a.itemsOf[a.items[i].entry] = append(a.itemsOf[a.items[i].entry], &a.items[i])
			}
		}
		items := a.itemsOf[e]
		if i := sort.Search(len(items), func(i int) bool { return items[i].Watermark >= t }); i < len(items) {
			return items[i].Seq
		}
		return lastSeq
	case a.perDevice:
		return a.buffer.timeline.reached(nil, t)
	case a.perKey:
		return a.step.reached(e.key(), t)
	}
	return a.step.reached(nil, t)
}

func (a *actor) emit(emit *abi.Emit, j job, entries []*entry) {
	cause := emit.Cause
	if emit.Rejection != "" {
		if cause.Record >= 0 {
			a.reject(&j.items[cause.Record], emit.Rejection)
		} else {
			a.rejectTimer(entries[cause.Key], cause.Clock, cause.Time, emit.Rejection)
		}
		return
	}
	port := &a.main
	if emit.Port > 0 {
		port = a.named[emit.Port-1]
		if !port.read && slices.Contains(a.desc.OptionalPorts, port.name) {
			port = &a.main
		}
	}
	if port.name == pipeline.LatePort {
		if a.stats.Late++; !port.read {
			a.rejectLate(port, cause, j, entries)
		}
	} else {
		a.stats.Out++
	}
	if !port.read && !a.engine.tapped() {
		return
	}
	var r *result
	port.coming++
	if cause.Record >= 0 {
		r = a.itemResult(&j.items[cause.Record])
	} else {
		r = a.timerResult(entries[cause.Key], cause.Clock, cause.Time)
	}
	if r.port = port; !emit.Forward {
		r.Payload, r.Layout = emit.Payload, nil
	}
	if emit.Key != nil {
		r.Key = emit.Key
	}
	if emit.Time != record.NoTime {
		r.Time = emit.Time
	}
	switch {
	case emit.ReplaceMeta || len(r.Meta) == 0:
		r.Meta = emit.Meta
	case len(emit.Meta) > 0:
		r.Meta = append(slices.DeleteFunc(slices.Clone(r.Meta), func(h record.Header) bool {
			_, replaced := emit.Meta.Get(h.Name)
			return replaced
		}), emit.Meta...)
	}
}

// rejectLate makes a dead letter of what caused a late record.
func (a *actor) rejectLate(late *port, cause abi.Cause, j job, entries []*entry) {
	remedy := "raise the input's max_delay"
	if !a.waits() {
		remedy = `give the actor order = "time"`
	}
	remedy += fmt.Sprintf(", or read the port %s.%s", a.name, late.name)
	if cause.Record < 0 {
		a.rejectTimer(entries[cause.Key], cause.Clock, cause.Time, store.LateCause+"; "+remedy).port = late
		return
	}
	it, by := &j.items[cause.Record], ""
	if behind := between(it.Time, it.Watermark); behind > 0 {
		by = fmt.Sprintf(", %s behind the watermark", time.Duration(behind))
	}
	a.reject(it, store.LateCause+by+"; "+remedy).port = late
}

func (a *actor) reject(it *item, cause string) *result {
	r := a.itemResult(it)
	r.letter = a.newDeadLetter(&r.Record, cause, a.step.now)
	r.letter.From = a.from.edges[it.Source].name.String()
	if r.Layout != nil {
		r.letter.Replay, _ = r.Bytes() // It was decoded once already; at worst the row itself is replayed.
	}
	return r
}

func (a *actor) rejectTimer(e *entry, clock record.TimerClock, t int64, cause string) *result {
	r := a.timerResult(e, clock, t)
	r.letter = a.newDeadLetter(&r.Record, cause, a.step.now)
	r.letter.Partial, r.letter.Origin = true, "a timer"
	return r
}

// publish sorts the results into the ports.
func (a *actor) publish() {
	spooled := a.results.runs != nil
	if spooled {
		a.results.spill(&a.engine.scratch)
	}
	holdFrom := a.holdFrom()
	a.fired = emptied(a.fired)
	for r := range a.results.all {
		if r.Seq == lastSeq && a.keyClocks() {
			// Its watermark applies only to its key, so give it a Seq of its own, as a channel would.
			r.Seq = a.step.extraSeq()
		}
		if a.perDevice && (r.index == byTimer || a.buffer != nil) && r.Watermark >= holdFrom {
			a.noteFiring(firing{r.Seq, r.Watermark})
		}
		switch {
		case r.letter == nil && spooled:
			r.port.spool.scratch = &a.engine.scratch
			r.port.spool.add(r)
		case r.letter == nil:
			r.port.records, r.port.coming = append(slices.Grow(r.port.records, r.port.coming), r.Record), 0
		case r.port == nil:
			a.fail(r.Record, r.letter)
		default:
			a.deadLetter(r.letter)
		}
	}
	a.results.reset()
	a.main.spool.close()
	for _, port := range a.named {
		port.spool.close()
	}
}
