// Package window is the standard actor that sums up records by time, session or count.
//
// A record is added to one pane: a stretch inside which no window begins or ends. Panes
// wait in a queue until their first window closes. Those that later windows share then
// move to the overlap.
package window

import (
	"errors"
	"time"

	"github.com/brume-edge/brume/plugins/internal/aggregate"
	"github.com/brume-edge/brume/sdk/go/actor"
)

// New returns the actor.
func New() actor.Actor { return &window{} }

type window struct {
	// Windows are sessions if gap is set. Otherwise they lie on the grid, which
	// measures a key's records if counted is set, and time if not.
	gap     time.Duration
	grid    grid
	counted bool

	clock      clock
	early      time.Duration
	aggregates *aggregate.Set

	open    actor.State[open]
	queue   queue
	overlap overlap

	late    actor.Port
	skipped actor.Counter
}

// The ids of timers. A window that closes at the time of an early result does so first.
const (
	closeTimer = iota
	earlyTimer
)

// Times are held to these years, and lengths to maxLength, so that no sum of them overflows.
const (
	year1700 = actor.Time(-8_520_336_000e9)
	year2200 = actor.Time(7_258_118_400e9)
)

var errTimeRange = errors.New("its time is not between the years 1700 and 2200; check the input's time and time_format")

func (w *window) Receive(ctx *actor.Context, rec actor.Record) error {
	row, err := w.aggregates.Read(rec)
	if err != nil {
		return err
	}
	t, now := w.clock.read(ctx, rec)
	if t < year1700 || t >= year2200 {
		return errTimeRange
	}
	o := w.open.Edit(ctx)
	var added bool
	switch {
	case w.counted:
		w.addCounted(ctx, o, row)
		return nil
	case w.gap > 0:
		added = w.addToSession(ctx, o, row, t, now)
	default:
		added = w.addToGrid(ctx, o, row, t, now)
	}
	if !added {
		w.tidy(ctx, o)
	} else if o.seq++; w.early > 0 && now >= year1700 {
		ctx.SetTimer(w.clock.timer(earlyTimer, now.Truncate(w.early).Add(w.early)))
	}
	return nil
}

func (w *window) OnTimer(ctx *actor.Context, timer actor.Timer) error {
	if !w.open.Has(ctx) {
		return nil
	}
	o := w.open.Edit(ctx)
	if timer.ID == earlyTimer {
		if w.early > 0 && !ctx.Ending() {
			w.preview(ctx, o)
		}
		return nil
	}
	for now := w.clock.reached(ctx, timer); o.waits && w.closesAt(o) <= now; {
		if w.gap > 0 {
			w.closeSession(ctx, o)
		} else {
			start, end, summary := w.closeWindow(ctx, o)
			w.emit(ctx, start, end, summary, false)
		}
	}
	if o.waits {
		ctx.SetTimer(w.clock.timer(closeTimer, w.closesAt(o)))
	}
	w.tidy(ctx, o)
	return nil
}

func (w *window) closesAt(o *open) actor.Time { return w.grid.calendar.instant(o.due) }

// expect notes that a window will close at end, and moves the key's timer if that is its first.
func (w *window) expect(ctx *actor.Context, o *open, end actor.Time) {
	if o.waits {
		if end >= o.due {
			return
		}
		ctx.CancelTimer(w.clock.timer(closeTimer, w.closesAt(o)))
	}
	o.due, o.waits = end, true
	ctx.SetTimer(w.clock.timer(closeTimer, w.closesAt(o)))
}

// tidy clears the state and timers of a key that has no open window.
func (w *window) tidy(ctx *actor.Context, o *open) {
	if !o.waits {
		room := o.recent[:0]
		w.open.Clear(ctx)
		o.recent = room // The next key is decoded into it.
		ctx.CancelTimers()
	}
}

// preview emits the window that will close next, as it stands.
func (w *window) preview(ctx *actor.Context, o *open) {
	if w.gap > 0 {
		session, _ := w.queue.first(ctx, o)
		w.emit(ctx, session.start, session.end, session.summary, true)
		return
	}
	start, end := w.grid.window(o.due)
	var summary aggregate.Summary
	if w.grid.overlaps() {
		summary = w.overlap.since(ctx, start, start)
	}
	for p := range w.queue.all(ctx, o) {
		if p.start >= end {
			break
		}
		summary = w.aggregates.Merge(summary, p.summary)
	}
	w.emit(ctx, start, end, summary, true)
}

func (w *window) emit(ctx *actor.Context, start, end actor.Time, summary aggregate.Summary, early bool) {
	out := ctx.Emit().WithTime(end-1).String("key", ctx.Key()).Time("start", start).Time("end", end)
	if w.early > 0 {
		out.Bool("early", early)
	}
	w.aggregates.Write(ctx, out, summary)
	out.Send()
}
