package timeline

import (
	"slices"
	"sort"

	"github.com/brume-edge/brume/sdk/go/actor"
)

// A Reading is a value at a time, with a name if the rule needs one.
type Reading struct {
	Name  string
	Value actor.Value
	Time  actor.Time
}

// EncodeState implements actor.Codec.
func (r *Reading) EncodeState(e *actor.Encoder) {
	e.String(r.Name)
	e.Value(r.Value)
	e.Time(r.Time)
}

// DecodeState implements actor.Codec.
func (r *Reading) DecodeState(d *actor.Decoder) {
	r.Name, r.Value, r.Time = d.String(), d.Value(), d.Time()
}

// Readings is a list that stores itself compactly.
type Readings []Reading

// EncodeState implements actor.Codec.
func (rs *Readings) EncodeState(e *actor.Encoder) {
	for i := range *rs {
		(*rs)[i].EncodeState(e)
	}
}

// DecodeState implements actor.Codec. It reads all that is left.
func (rs *Readings) DecodeState(d *actor.Decoder) {
	for *rs = (*rs)[:0]; d.More(); {
		*rs = append(*rs, Reading{})
		(*rs)[len(*rs)-1].DecodeState(d)
	}
}

// maxNear bounds the readings in a queue's own value, which is fast to use but is written whole.
const maxNear = 16

// A queue has a key's waiting readings in the order of time, and then of arrival.
type queue struct {
	near Readings
	// spilled counts the readings that are in a spill instead, of which the earliest has the time firstSpilled.
	spilled, seq int64
	firstSpilled actor.Time
	// armed says that the key's timer is set, for the time wake.
	armed bool
	wake  actor.Time
}

type spill = actor.Map[position, Reading]

type position struct {
	time actor.Time
	seq  int64
}

func (q *queue) EncodeState(e *actor.Encoder) {
	e.Int(q.spilled)
	e.Int(q.seq)
	e.Time(q.firstSpilled)
	e.Bool(q.armed)
	e.Time(q.wake)
	q.near.EncodeState(e)
}

func (q *queue) DecodeState(d *actor.Decoder) {
	q.spilled, q.seq, q.firstSpilled, q.armed, q.wake = d.Int(), d.Int(), d.Time(), d.Bool(), d.Time()
	q.near.DecodeState(d)
}

func (q *queue) empty() bool { return len(q.near) == 0 && q.spilled == 0 }

// first returns the time of the earliest reading, or Never.
func (q *queue) first() actor.Time {
	first := Never
	if len(q.near) > 0 {
		first = q.near[0].Time
	}
	if q.spilled > 0 {
		first = min(first, q.firstSpilled)
	}
	return first
}

// push adds a reading. Among those of one time, the near ones always came first.
func (q *queue) push(ctx *actor.Context, far spill, r Reading) {
	earliest := q.spilled == 0 || r.Time < q.firstSpilled
	if earliest && len(q.near) < maxNear {
		q.near = slices.Insert(q.near, sort.Search(len(q.near), func(i int) bool { return q.near[i].Time > r.Time }), r)
		return
	}
	far.Set(ctx, position{r.Time, q.seq}, r)
	if q.spilled, q.seq = q.spilled+1, q.seq+1; earliest {
		q.firstSpilled = r.Time
	}
}

// pop takes the earliest reading.
func (q *queue) pop(ctx *actor.Context, far spill) Reading {
	if len(q.near) > 0 && q.near[0].Time == q.first() {
		r := q.near[0]
		q.near = slices.Delete(q.near, 0, 1)
		return r
	}
	at, r, _ := far.First(ctx)
	far.Delete(ctx, at)
	if q.spilled--; q.spilled > 0 {
		next, _, _ := far.First(ctx)
		q.firstSpilled = next.time
	}
	return r
}
