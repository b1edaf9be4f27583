package window

import (
	"math"

	"github.com/brume-edge/brume/plugins/internal/aggregate"
	"github.com/brume-edge/brume/sdk/go/actor"
)

// An overlap holds the panes that sliding windows share, as a queue made of two stacks. Each pane
// has the sum of itself and the later ones as of the last rebuild, and what has come since is in
// one more sum, so a result is a single merge. A rebuild is needed only when something in that
// last sum slides out: once in a window's length, or sooner by as much as a record was late.
type overlap struct {
	aggregates *aggregate.Set
	panes      actor.Map[actor.Time, suffix]
	fresh      actor.State[fresh]
}

// A suffix is a pane's own summary, and the sum of it and all later panes as of the last rebuild.
type suffix struct{ own, onward aggregate.Summary }

func (s *suffix) EncodeState(e *actor.Encoder) {
	s.own.EncodeState(e)
	s.onward.EncodeState(e)
}

func (s *suffix) DecodeState(d *actor.Decoder) {
	s.own.DecodeState(d)
	s.onward.DecodeState(d)
}

// fresh sums up what has come since the last rebuild.
type fresh struct {
	summary aggregate.Summary
	// oldest is the start of the first pane in summary, and newest that of the last pane of all.
	oldest, newest actor.Time
}

func (f *fresh) EncodeState(e *actor.Encoder) {
	e.Time(f.oldest)
	e.Time(f.newest)
	f.summary.EncodeState(e)
}

func (f *fresh) DecodeState(d *actor.Decoder) {
	f.oldest, f.newest = d.Time(), d.Time()
	f.summary.DecodeState(d)
}

// add takes in a pane, or more records for one that is there.
func (v *overlap) add(ctx *actor.Context, p pane) {
	if !v.fresh.Has(ctx) {
		*v.fresh.Edit(ctx) = fresh{oldest: math.MaxInt64, newest: actor.NoTime}
	}
	f, entry := v.fresh.Edit(ctx), suffix{own: p.summary}
	if p.start <= f.newest {
		for start, next := range v.panes.From(ctx, p.start) {
			if entry.onward = next.onward; start == p.start {
				entry.own = v.aggregates.Merge(next.own, p.summary)
			}
			break
		}
	}
	v.panes.Set(ctx, p.start, entry)
	f.summary = v.aggregates.Merge(f.summary, p.summary)
	f.oldest, f.newest = min(f.oldest, p.start), max(f.newest, p.start)
}

// since sums up the panes from a time on. The next call will ask for none before next.
func (v *overlap) since(ctx *actor.Context, from, next actor.Time) (summary aggregate.Summary) {
	if !v.fresh.Has(ctx) {
		return nil
	}
	if v.fresh.Get(ctx).oldest < from {
		v.rebuild(ctx, from)
	}
	for start, entry := range v.panes.All(ctx) {
		if start < next {
			v.panes.Delete(ctx, start)
		}
		if start >= from {
			summary = entry.onward
			break
		}
	}
	return v.aggregates.Merge(summary, v.fresh.Get(ctx).summary)
}

func (v *overlap) rebuild(ctx *actor.Context, from actor.Time) {
	var onward aggregate.Summary
	for start, entry := range v.panes.Backward(ctx) {
		if start < from {
			break
		}
		onward = v.aggregates.Merge(onward, entry.own)
		v.panes.Set(ctx, start, suffix{entry.own, onward})
	}
	f := v.fresh.Edit(ctx)
	f.summary, f.oldest = nil, math.MaxInt64
}

// keep reports whether there is a pane from a time on. If not, it empties the overlap.
func (v *overlap) keep(ctx *actor.Context, from actor.Time) bool {
	if v.fresh.Has(ctx) && v.fresh.Get(ctx).newest >= from {
		return true
	}
	v.panes.Clear(ctx)
	v.fresh.Clear(ctx)
	return false
}
