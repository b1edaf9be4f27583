package window

import (
	"slices"

	"github.com/brume-edge/brume/plugins/internal/aggregate"
	"github.com/brume-edge/brume/sdk/go/actor"
)

// maxWaiting bounds the readings that are passed to the actor with every batch.
const maxWaiting = 32

// A timeline is what a key needs for the aggregates whose readings hold.
type timeline struct {
	// tracks has one for each of those aggregates.
	tracks []track
	// latest is the time of the key's latest reading.
	latest actor.Time
	// waiting has, in order, readings that the watermark has not reached. There are stored more in the backlog, of
	// which the first is at next.
	waiting []reading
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
	e.Int(int64(len(l.waiting)))
	for _, r := range l.waiting {
		e.Time(r.time)
		e.Int(r.seq)
		for _, v := range r.values {
			e.Value(v)
		}
	}
}

func (l *timeline) DecodeState(d *actor.Decoder) {
	layout := aggregate.DecodeLayout(d)
	l.tracks = aggregate.DecodeList(d, layout, l.tracks, func(d *actor.Decoder) track {
		return track{d.Value(), d.Time(), d.Bool()}
	})
	l.latest, l.stored, l.next = d.Time(), d.Int(), position{d.Time(), d.Int()}
	n := int(d.Int())
	l.waiting = slices.Grow(l.waiting[:0], n)[:n]
	for i := range l.waiting {
		r := &l.waiting[i]
		r.position = position{d.Time(), d.Int()}
		r.values = aggregate.DecodeList(d, layout, r.values, (*actor.Decoder).Value)
	}
}

// storedValues are those of a reading in the backlog.
type storedValues aggregate.Values

func (s *storedValues) EncodeState(e *actor.Encoder) {
	aggregate.EncodeLayout(e, len(*s))
	for _, v := range *s {
		e.Value(v)
	}
}

func (s *storedValues) DecodeState(d *actor.Decoder) {
	*s = aggregate.DecodeList(d, aggregate.DecodeLayout(d), *s, (*actor.Decoder).Value)
}

// A backlog holds the waiting readings that don't fit in a timeline.
type backlog = actor.Map[position, storedValues]

// push makes a copy of a reading wait.
func (l *timeline) push(ctx *actor.Context, b backlog, r reading) {
	n := len(l.waiting)
	if n == maxWaiting {
		b.Set(ctx, r.position, storedValues(r.values))
		if l.stored++; l.stored == 1 || r.before(l.next) {
			l.next = r.position
		}
		return
	}
	l.waiting = slices.Grow(l.waiting, 1)[:n+1]
	r.values = append(l.waiting[n].values[:0], r.values...)
	for ; n > 0 && r.before(l.waiting[n-1].position); n-- {
		l.waiting[n] = l.waiting[n-1]
	}
	l.waiting[n] = r
}

// first returns the position of the first waiting reading, if there is one.
func (l *timeline) first() (position, bool) {
	if len(l.waiting) > 0 && (l.stored == 0 || l.waiting[0].before(l.next)) {
		return l.waiting[0].position, true
	}
	return l.next, l.stored > 0
}

// pop removes the reading at the position that first returned. Its values last until the next push.
func (l *timeline) pop(ctx *actor.Context, b backlog, at position) reading {
	if len(l.waiting) > 0 && l.waiting[0].position == at {
		r := l.waiting[0]
		// Keep it past the end of the slice, where its memory is used again.
		l.waiting = append(slices.Delete(l.waiting, 0, 1), r)[:len(l.waiting)-1]
		return r
	}
	values, _ := b.Get(ctx, at)
	b.Delete(ctx, at)
	if l.stored--; l.stored > 0 {
		for l.next = range b.From(ctx, at) {
			break
		}
	}
	return reading{at, aggregate.Values(values)}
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
