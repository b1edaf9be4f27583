package window

import (
	"time"

	"github.com/brume-edge/brume/plugins/internal/aggregate"
	"github.com/brume-edge/brume/sdk/go/actor"
)

// A grid has a window of one size at every slide from the offset, in local time. A window
// is known by its local end. In count windows, a key's nth record has the time n.
type grid struct {
	size, slide, offset time.Duration
	calendar            calendar
}

func (g *grid) overlaps() bool { return g.size > g.slide }

// window returns the instants at which a window starts and ends.
func (g *grid) window(end actor.Time) (from, to actor.Time) {
	return g.calendar.instant(end.Add(-g.size)), g.calendar.instant(end)
}

// lastStart returns the start of the last window that has begun at a local time.
func (g *grid) lastStart(local actor.Time) actor.Time {
	return local.Add(-g.offset).Truncate(g.slide).Add(g.offset)
}

// nextEnd returns the first end after a local time.
func (g *grid) nextEnd(local actor.Time) actor.Time {
	return g.lastStart(local.Add(-g.size)).Add(g.size + g.slide)
}

// endAfter returns the first local end after an instant.
func (g *grid) endAfter(t actor.Time) actor.Time {
	return g.nextEnd(g.calendar.local(min(t, year2200.Add(2*maxLength))))
}

// pane returns an empty pane for a local time. There are at most two in each slide.
func (g *grid) pane(local actor.Time) pane {
	lastStart, nextEnd := g.lastStart(local), g.nextEnd(local)
	return pane{
		start: g.calendar.instant(max(lastStart, nextEnd.Add(-g.slide))),
		end:   g.calendar.instant(min(lastStart.Add(g.slide), nextEnd)),
	}
}

// addToGrid adds a row at time t, and reports whether an open window takes it.
func (w *window) addToGrid(ctx *actor.Context, o *open, row *aggregate.Row, t, now actor.Time) bool {
	if o.waits && w.clock.kind == actor.WallClock {
		t = max(t, o.closed) // The clock may have been set back since the last run.
	}
	// A pane is queued only while its windows wait for it.
	if p := o.recentPane(t); p != nil {
		w.aggregates.Add(p.summary, row, o.seq)
		return true
	}
	if !o.waits {
		o.closed = actor.NoTime
	}
	g := &w.grid
	local := g.calendar.local(t)
	last, end := g.lastStart(local).Add(g.size), g.nextEnd(local)
	if now = max(now, o.closed); now > t {
		end = g.endAfter(now)
	}
	switch {
	case last <= local:
		w.skipped.Add(ctx, 1)
		return false
	case last < end:
		ctx.Emit().To(w.late).Forward()
		return false
	}
	p := w.queue.absorb(ctx, o, g.pane(local))
	w.aggregates.Add(p.summary, row, o.seq)
	w.queue.put(ctx, o, p)
	if w.counted {
		o.due, o.waits = end, true
	} else {
		w.expect(ctx, o, end)
	}
	return true
}

// addCounted adds a row to count windows, and emits the one that it fills, if any.
func (w *window) addCounted(ctx *actor.Context, o *open, row *aggregate.Row) {
	// Windows that would begin before the first record count as closed.
	n := actor.Time(o.seq)
	w.addToGrid(ctx, o, row, n, max(n, actor.Time(w.grid.size-1)))
	if o.seq++; o.waits && o.due == n+1 {
		_, _, summary := w.closeWindow(ctx, o)
		earliest, latest := summary.Span()
		w.emit(ctx, earliest, latest+1, summary, false)
	}
	if !o.waits && o.seq == int64(w.grid.slide) {
		w.open.Clear(ctx)
	}
}

// closeWindow sums up the window that is due, and finds the next one that holds a record.
func (w *window) closeWindow(ctx *actor.Context, o *open) (start, end actor.Time, summary aggregate.Summary) {
	g := &w.grid
	start, end = g.window(o.due)
	p, queued := w.queue.first(ctx, o)
	for ; queued && p.start < end; p, queued = w.queue.first(ctx, o) {
		if w.queue.drop(ctx, o, p); g.overlaps() {
			w.overlap.add(ctx, p)
		} else {
			summary = p.summary
		}
	}
	o.closed = end
	if g.overlaps() {
		following := o.due.Add(g.slide)
		next, _ := g.window(following)
		if summary = w.overlap.since(ctx, start, next); w.overlap.keep(ctx, next) {
			o.due = following
			return start, end, summary
		}
	}
	if o.waits = queued; queued {
		o.due = g.endAfter(p.start)
	}
	return start, end, summary
}
