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

	// held are the aggregates whose readings hold, for at most hold. values is reused for each record.
	held   []aggregate.Held
	hold   time.Duration
	values aggregate.Values

	open    actor.State[open]
	backlog backlog
	queue   queue
	overlap overlap

	late    actor.Port
	skipped actor.Counter
}

// The ids of timers. A window that closes at the time of an early result does so first.
const (
	closeTimer = iota
	earlyTimer
	backlogTimer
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
	case len(w.held) > 0:
		added = w.addReading(ctx, o, row, t, now)
	default:
		added = w.addToGrid(ctx, o, row, t, now)
	}
	if !added {
		w.tidy(ctx, o)
	} else if o.seq++; w.early > 0 && now >= year1700 {
		w.previewAfter(ctx, now)
	}
	return nil
}

func (w *window) OnTimer(ctx *actor.Context, timer actor.Timer) error {
	if !w.open.Has(ctx) {
		return nil
	}
	switch o, now := w.open.Edit(ctx), w.clock.reached(ctx, timer); {
	case timer.ID == closeTimer:
		w.closeUntil(ctx, o, now)
	case ctx.Ending():
	case timer.ID == backlogTimer:
		w.settle(ctx, o, now)
	case w.early > 0:
		w.preview(ctx, o, now)
	}
	return nil
}

// closeUntil emits the windows that have ended by now.
func (w *window) closeUntil(ctx *actor.Context, o *open, now actor.Time) {
	for o.waits && w.closesAt(o) <= now {
		switch {
		case w.gap > 0:
			w.closeSession(ctx, o)
		case o.line != nil:
			start, end, summary := w.closeHeld(ctx, o)
			w.emit(ctx, start, end, summary, false)
		default:
			start, end, summary := w.closeWindow(ctx, o)
			w.emit(ctx, start, end, summary, false)
		}
	}
	if o.waits {
		ctx.SetTimer(w.clock.timer(closeTimer, w.closesAt(o)))
	}
	w.tidy(ctx, o)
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

// tidy clears the state and timers of a key that has no open window, except for its counters' last values.
func (w *window) tidy(ctx *actor.Context, o *open) {
	if o.waits {
		return
	}
	if ctx.CancelTimers(); o.line == nil || !o.line.lapse(w.held) {
		room := o.recent[:0]
		w.open.Clear(ctx)
		o.recent = room // The next key is decoded into it.
	}
}

func (w *window) previewAfter(ctx *actor.Context, now actor.Time) {
	ctx.SetTimer(w.clock.timer(earlyTimer, now.Truncate(w.early).Add(w.early)))
}

// preview emits the window that will close next, as it stands.
func (w *window) preview(ctx *actor.Context, o *open, now actor.Time) {
	if w.gap > 0 {
		session, _ := w.queue.first(ctx, o)
		w.emit(ctx, session.start, session.end, session.summary, true)
		return
	}
	if o.line != nil {
		w.settle(ctx, o, now)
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
	if o.line != nil {
		summary = w.previewHeld(ctx, o, summary, now)
		// The figures change as time passes, with no more records.
		if _, waiting := o.line.first(); waiting || w.holdsAt(ctx, o, now) {
			w.previewAfter(ctx, now)
		}
	}
	w.emit(ctx, start, end, summary, true)
}

func (w *window) emit(ctx *actor.Context, start, end actor.Time, summary aggregate.Summary, early bool) {
	if len(summary) == 0 { // A reading that came between windows, or late, did not hold into this one.
		return
	}
	out := ctx.Emit().WithTime(end-1).String("key", ctx.Key()).Time("start", start).Time("end", end)
	if w.early > 0 {
		out.Bool("early", early)
	}
	w.aggregates.Write(ctx, out, summary)
	out.Send()
}
