package window

import (
	"slices"

	"github.com/brume-edge/brume/plugins/internal/aggregate"
	"github.com/brume-edge/brume/sdk/go/actor"
)

const (
	// maxWaiting bounds the readings that are passed to the actor with every batch.
	maxWaiting = 2 * runLength
	runLength  = 16
)

// A timeline is what a key needs for the aggregates whose readings hold.
type timeline struct {
	// tracks has one for each of those aggregates.
	tracks []track
	// latest is the time of the key's latest reading.
	latest actor.Time
	// waiting has readings that the watermark has not reached. The rest are in so many stored runs, the first of which
	// begins at next.
	waiting run
	stored  int64
	next    position
}

// A track is an aggregate's last reading, of those that are in order.
type track struct {
	value actor.Value
	since actor.Time
	// holds is false in a gap. A counter's value is kept through that, to count the next step from.
	holds bool
}

func (t *track) after(at actor.Time) bool { return aggregate.Given(t.value) && at < t.since }

// A position puts readings in order of time, then of arrival.
type position struct {
	time actor.Time
	seq  int64
}

func (p position) before(q position) bool {
	return p.time < q.time || p.time == q.time && p.seq < q.seq
}

type reading struct {
	position
	values aggregate.Values
}

func (l *timeline) EncodeState(e *actor.Encoder) {
	aggregate.EncodeLayout(e, len(l.tracks))
	for _, t := range l.tracks {
		e.Value(t.value)
		e.Time(t.since)
		e.Bool(t.holds)
	}
	e.Time(l.latest)
	e.Int(l.stored)
	e.Time(l.next.time)
	e.Int(l.next.seq)
	l.waiting.encode(e)
}

func (l *timeline) DecodeState(d *actor.Decoder) {
	layout := aggregate.DecodeLayout(d)
	l.tracks = aggregate.DecodeList(d, layout, l.tracks, func(d *actor.Decoder) track {
		return track{d.Value(), d.Time(), d.Bool()}
	})
	l.latest, l.stored, l.next = d.Time(), d.Int(), position{d.Time(), d.Int()}
	l.waiting.decode(d, layout)
}

// A run is some readings, in order. Those past its end are spare memory.
type run []reading

func (r *run) EncodeState(e *actor.Encoder) {
	aggregate.EncodeLayout(e, len((*r)[0].values))
	r.encode(e)
}

func (r *run) DecodeState(d *actor.Decoder) { r.decode(d, aggregate.DecodeLayout(d)) }

func (r *run) encode(e *actor.Encoder) {
	e.Int(int64(len(*r)))
	for _, each := range *r {
		e.Time(each.time)
		e.Int(each.seq)
		for _, v := range each.values {
			e.Value(v)
		}
	}
}

func (r *run) decode(d *actor.Decoder, layout aggregate.Layout) {
	n := int(d.Int())
	*r = slices.Grow((*r)[:0], n)[:n]
	for i := range *r {
		each := &(*r)[i]
		each.position = position{d.Time(), d.Int()}
		each.values = aggregate.DecodeList(d, layout, each.values, (*actor.Decoder).Value)
	}
}

// insert adds a copy of a reading.
func (r *run) insert(added reading) {
	i := len(*r)
	all := slices.Grow(*r, 1)[:i+1]
	added.values = append(all[i].values[:0], added.values...)
	for ; i > 0 && added.before(all[i-1].position); i-- {
		all[i] = all[i-1]
	}
	all[i], *r = added, all
}

// A backlog holds the waiting readings that don't fit in a timeline, in runs by their first positions. Runs overlap if
// readings came out of order.
type backlog = actor.Map[position, run]

// push makes a copy of a reading wait.
func (l *timeline) push(ctx *actor.Context, b backlog, r reading) {
	if l.waiting.insert(r); len(l.waiting) <= maxWaiting {
		return
	}
	kept := len(l.waiting) - runLength
	at := l.waiting[kept].position
	b.Set(ctx, at, l.waiting[kept:])
	if l.waiting, l.stored = l.waiting[:kept], l.stored+1; l.stored == 1 || at.before(l.next) {
		l.next = at
	}
}

// first returns the position of the first waiting reading, if there is one.
func (l *timeline) first() (position, bool) {
	if len(l.waiting) > 0 && (l.stored == 0 || l.waiting[0].before(l.next)) {
		return l.waiting[0].position, true
	}
	return l.next, l.stored > 0
}

// pop removes the reading at the position that first returned. Its values last until the next push or pop.
func (l *timeline) pop(ctx *actor.Context, b backlog, at position) reading {
	if l.stored > 0 && l.next == at {
		taken, _ := b.Get(ctx, at)
		b.Delete(ctx, at)
		if l.stored--; l.stored > 0 {
			// Unlike First, this does not have to step over the runs that have been deleted.
			for l.next = range b.From(ctx, at) {
				break
			}
		}
		for _, r := range taken {
			l.push(ctx, b, r)
		}
	}
	r := l.waiting[0]
	l.waiting = append(slices.Delete(l.waiting, 0, 1), r)[:len(l.waiting)-1]
	return r
}

// overtaken reports whether a later reading of one of r's fields has been counted.
func (l *timeline) overtaken(r reading) bool {
	for i, t := range l.tracks {
		if aggregate.Given(r.values[i]) && t.after(r.time) {
			return true
		}
	}
	return false
}

// lapse ends every hold, and reports whether there is still a counter's value to remember.
func (l *timeline) lapse(held []aggregate.Held) (remember bool) {
	for i := range l.tracks {
		if t := &l.tracks[i]; held[i].Counts() && t.value.Present() {
			t.holds, remember = false, true
		} else {
			*t = track{}
		}
	}
	return remember
}
