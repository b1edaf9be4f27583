package window

import (
	"iter"
	"slices"

	"github.com/brume-edge/brume/plugins/internal/aggregate"
	"github.com/brume-edge/brume/sdk/go/actor"
)

// A pane sums up the records with start <= time < end.
type pane struct {
	start, end actor.Time
	summary    aggregate.Summary
}

func (p *pane) EncodeState(e *actor.Encoder) {
	e.Time(p.start)
	e.Time(p.end)
	p.summary.EncodeState(e)
}

func (p *pane) DecodeState(d *actor.Decoder) {
	p.start, p.end = d.Time(), d.Time()
	p.summary.DecodeState(d)
}

// maxRecent bounds the panes that are passed to the actor with every batch.
const maxRecent = 4

// open is the part of a key's state that every record needs.
type open struct {
	// waits says that a window is open, and due is the local end of the first. A session may have grown past it.
	waits bool
	due   actor.Time
	// closed is the end of the last window that was emitted.
	closed actor.Time
	// seq counts the records.
	seq int64
	// recent has the queue's last panes, and older counts the rest.
	recent []pane
	older  int64
	// line is nil unless the key has had a reading that holds.
	line *timeline
}

// recentPane returns the pane that has a time, if it is among the recent ones.
func (o *open) recentPane(t actor.Time) *pane {
	for i := len(o.recent) - 1; i >= 0; i-- {
		if p := &o.recent[i]; p.start <= t && t < p.end {
			return p
		}
	}
	return nil
}

func (o *open) EncodeState(e *actor.Encoder) {
	e.Bool(o.waits)
	e.Time(o.due)
	e.Time(o.closed)
	e.Int(o.seq)
	e.Int(o.older)
	e.Int(int64(len(o.recent)))
	for i := range o.recent {
		o.recent[i].EncodeState(e)
	}
	if o.line != nil {
		o.line.EncodeState(e)
	}
}

func (o *open) DecodeState(d *actor.Decoder) {
	o.waits, o.due, o.closed, o.seq, o.older = d.Bool(), d.Time(), d.Time(), d.Int(), d.Int()
	n := int(d.Int())
	o.recent = slices.Grow(o.recent[:0], n)[:n]
	for i := range o.recent {
		o.recent[i].DecodeState(d)
	}
	if !d.More() {
		o.line = nil
		return
	}
	if o.line == nil {
		o.line = new(timeline)
	}
	o.line.DecodeState(d)
}

// A queue holds a key's panes that no window has closed on, in order. They don't overlap.
type queue struct {
	aggregates *aggregate.Set
	// older has those before open.recent, by their starts.
	older actor.Map[actor.Time, pane]
}

// absorb removes the panes that overlap a new, empty one, and returns them merged with it.
func (q *queue) absorb(ctx *actor.Context, o *open, p pane) pane {
	start, end := p.start, p.end
	join := func(other pane) {
		p.start, p.end = min(p.start, other.start), max(p.end, other.end)
		if p.summary == nil {
			p.summary = other.summary
		} else {
			p.summary = q.aggregates.Merge(p.summary, other.summary)
		}
	}
	if o.older > 0 && start < o.recent[0].start {
		for _, other := range q.older.Before(ctx, end) {
			if other.end > start {
				join(other)
				q.older.Delete(ctx, other.start)
				o.older--
			}
			if other.start <= start {
				break
			}
		}
	}
	o.recent = slices.DeleteFunc(o.recent, func(other pane) bool {
		overlaps := other.start < end && start < other.end
		if overlaps {
			join(other)
		}
		return overlaps
	})
	if p.summary == nil {
		p.summary = q.aggregates.Empty()
	}
	return p
}

// put adds a pane that came from absorb.
func (q *queue) put(ctx *actor.Context, o *open, p pane) {
	i := len(o.recent)
	for i > 0 && o.recent[i-1].start > p.start {
		i--
	}
	o.recent = slices.Insert(o.recent, i, p)
	if len(o.recent) > maxRecent || i == 0 && len(o.recent) > 1 && o.older > 0 {
		q.older.Set(ctx, o.recent[0].start, o.recent[0])
		o.recent, o.older = slices.Delete(o.recent, 0, 1), o.older+1
	}
}

func (q *queue) first(ctx *actor.Context, o *open) (p pane, ok bool) {
	switch {
	case o.older > 0:
		_, p, ok = q.older.First(ctx)
	case len(o.recent) > 0:
		p, ok = o.recent[0], true
	}
	return p, ok
}

// drop removes the pane that first returned.
func (q *queue) drop(ctx *actor.Context, o *open, first pane) {
	if o.older > 0 {
		q.older.Delete(ctx, first.start)
		o.older--
	} else {
		// Keep the pane past the end of the slice, where DecodeState reuses its memory.
		o.recent = append(slices.Delete(o.recent, 0, 1), first)[:len(o.recent)-1]
	}
}

func (q *queue) all(ctx *actor.Context, o *open) iter.Seq[pane] {
	return func(yield func(pane) bool) {
		if o.older > 0 {
			for _, p := range q.older.All(ctx) {
				if !yield(p) {
					return
				}
			}
		}
		slices.Values(o.recent)(yield)
	}
}
