package window

import (
	"math"
	"slices"

	"github.com/brume-edge/brume/plugins/internal/aggregate"
	"github.com/brume-edge/brume/sdk/go/actor"
)

// This file serves the aggregates whose readings hold. A reading waits in the key's timeline until the watermark
// reaches it. It then ends the hold of the one before, and that stretch is added to the panes that it crosses. So is
// the stretch up to each window's end, as the window closes. What is added cannot be taken back, so a reading is late
// once a window's end or a reading of its field after it has been dealt with.

// longBacklog is the number of stored runs from which a timer takes them as they fall due. Otherwise the end of a
// window might have to take more than one call can.
const longBacklog = 32

// addReading is addToGrid for a window that has such aggregates.
func (w *window) addReading(ctx *actor.Context, o *open, row *aggregate.Row, t, now actor.Time) bool {
	if w.values = w.aggregates.HeldValues(w.values[:0], row); !slices.ContainsFunc(w.values, aggregate.Given) {
		return w.addToGrid(ctx, o, row, t, now)
	}
	if o.line == nil {
		o.line = &timeline{tracks: make([]track, len(w.held)), latest: t}
	}
	if !o.waits {
		o.closed = actor.NoTime
	}
	if g := &w.grid; t < now {
		o.closed = max(o.closed, g.calendar.instant(g.endAfter(now).Add(-g.slide)))
	}
	w.settle(ctx, o, now)

	r := reading{position{t, o.seq}, w.values}
	late := t < o.closed || o.line.overtaken(r)
	if late && w.clock.kind == actor.WallClock { // The clock has been set back since the last run.
		r.time, late = max(o.closed, o.line.latest), false
	}
	added := !late && w.addToGrid(ctx, o, row, r.time, now)
	if late {
		ctx.Emit().To(w.late).Forward()
		// It may still be the latest news of a state. A counter loses nothing by going on from the reading before.
		for i, h := range w.held {
			if h.Counts() {
				r.values[i] = actor.Value{}
			}
		}
	}
	if !added {
		o.seq++
		w.expect(ctx, o, w.grid.endAfter(max(r.time, o.closed)))
	}
	if o.line.latest = max(o.line.latest, r.time); r.time <= now {
		w.follow(ctx, o, r)
	} else {
		timer, set := w.backlogTimer(o.line)
		o.line.push(ctx, w.backlog, r)
		w.moveBacklogTimer(ctx, o.line, timer, set)
	}
	return added
}

// settle follows the waiting readings up to and including a time.
func (w *window) settle(ctx *actor.Context, o *open, until actor.Time) {
	timer, set := w.backlogTimer(o.line)
	for at, ok := o.line.first(); ok && at.time <= until; at, ok = o.line.first() {
		w.follow(ctx, o, o.line.pop(ctx, w.backlog, at))
	}
	w.moveBacklogTimer(ctx, o.line, timer, set)
}

func (w *window) backlogTimer(l *timeline) (timer actor.Timer, set bool) {
	return w.clock.timer(backlogTimer, l.next.time), l.stored >= longBacklog
}

func (w *window) moveBacklogTimer(ctx *actor.Context, l *timeline, old actor.Timer, wasSet bool) {
	timer, set := w.backlogTimer(l)
	if wasSet && (!set || timer != old) {
		ctx.CancelTimer(old)
	}
	if set {
		ctx.SetTimer(timer)
	}
}

// follow moves each track on to a reading.
func (w *window) follow(ctx *actor.Context, o *open, r reading) {
	for i, v := range r.values {
		t, h := &o.line.tracks[i], w.held[i]
		if !aggregate.Given(v) || t.after(r.time) {
			continue
		}
		w.addStretch(ctx, o, i, r.time)
		counting := h.Counts() && t.value.Present()
		if counting && !v.Present() {
			*t = track{t.value, r.time, false}
			continue
		}
		if counting {
			w.editPane(ctx, o, r.time, func(p *pane) { h.Step(p.summary, t.value, v) })
		}
		*t = track{v, r.time, v.Present()}
	}
}

// stretch returns the part of a track's hold that has not been counted, up to a time. It may be empty.
func (w *window) stretch(o *open, t *track, until actor.Time) (from, to actor.Time) {
	if !t.holds {
		return until, until
	}
	return max(t.since, o.closed), min(t.since.Add(w.hold), until)
}

func (w *window) addStretch(ctx *actor.Context, o *open, i int, until actor.Time) {
	t := &o.line.tracks[i]
	for from, to := w.stretch(o, t, until); from < to; {
		from = w.editPane(ctx, o, from, func(p *pane) { w.held[i].Hold(p.summary, t.value, min(p.end, to).Sub(from)) })
	}
}

// editPane edits the pane that has a time, unless that is between windows, and returns the pane's end.
func (w *window) editPane(ctx *actor.Context, o *open, t actor.Time, edit func(*pane)) actor.Time {
	if p := o.recentPane(t); p != nil {
		edit(p)
		return p.end
	}
	g := &w.grid
	local := g.calendar.local(t)
	p := g.pane(local)
	if local < g.lastStart(local).Add(g.size) {
		p = w.queue.absorb(ctx, o, p)
		edit(&p)
		w.queue.put(ctx, o, p)
	}
	return p.end
}

// closeHeld is closeWindow for a key that has a timeline.
func (w *window) closeHeld(ctx *actor.Context, o *open) (start, end actor.Time, summary aggregate.Summary) {
	end = w.closesAt(o)
	w.settle(ctx, o, end-1)
	for i := range o.line.tracks {
		w.addStretch(ctx, o, i, min(end, w.endOfTime(ctx, o)))
	}
	start, end, summary = w.closeWindow(ctx, o)

	next, more := o.line.first()
	if w.holdsAt(ctx, o, end) {
		next.time, more = end, true
	}
	if more {
		if due := w.grid.endAfter(next.time); !o.waits || due < o.due {
			o.due, o.waits = due, true
		}
	} else if len(w.held) == 0 { // An edit has removed them.
		o.line = nil
	}
	return start, end, summary
}

// holdsAt reports whether any of a key's readings lasts past a time.
func (w *window) holdsAt(ctx *actor.Context, o *open, at actor.Time) bool {
	return at < w.endOfTime(ctx, o) && slices.ContainsFunc(o.line.tracks, func(t track) bool {
		return t.holds && at < t.since.Add(w.hold)
	})
}

// endOfTime returns the time past which nothing holds, because the input has ended.
func (w *window) endOfTime(ctx *actor.Context, o *open) actor.Time {
	latest, ended := ctx.InputEnd()
	switch {
	case !ended && !ctx.Ending():
		return math.MaxInt64
	case w.clock.kind == actor.WallClock:
		latest = ctx.Now()
	}
	return max(latest, o.line.latest)
}

// previewHeld adds to a copy of a window's summary what has held in it up to now, and is not in its panes yet.
func (w *window) previewHeld(ctx *actor.Context, o *open, summary aggregate.Summary, now actor.Time) aggregate.Summary {
	start, end := w.grid.window(o.due)
	for i := range o.line.tracks {
		t := &o.line.tracks[i]
		if from, to := w.stretch(o, t, min(now, end, w.endOfTime(ctx, o))); max(from, start) < to {
			if len(summary) == 0 {
				summary = w.aggregates.Empty()
			}
			w.held[i].Hold(summary, t.value, to.Sub(max(from, start)))
		}
	}
	return summary
}
