package window

import (
	"errors"

	"github.com/brume-edge/brume/sdk/go/actor"
)

var errClockBehind = errors.New("time has gone back to before the end of a window that has closed")

// merge takes in the panes that another instance has made of a key's next records. It serves windows of time with no
// readings that hold. In the other kinds, where a record counts depends on the records before it.
func (w *window) merge(ctx *actor.Context, part actor.Part) error {
	o, now := w.open.Edit(ctx), ctx.Watermark()
	if w.clock.kind == actor.WallClock {
		now = ctx.Now().Add(-w.clock.lag)
	}
	if o.waits && o.closed > now { // The part could not know that its records were late.
		return errClockBehind
	}
	added, ok := w.open.In(ctx, part)
	if !ok {
		w.tidy(ctx, o)
		return nil
	}
	for _, p := range added.recent {
		p.summary.Postpone(o.seq)
		if known := o.recentPane(p.start); known != nil {
			w.aggregates.Merge(known.summary, p.summary)
			continue
		}
		whole := w.queue.absorb(ctx, o, pane{start: p.start, end: p.end})
		w.aggregates.Merge(whole.summary, p.summary)
		w.queue.put(ctx, o, whole)
	}
	o.seq += added.seq

	// The key has both timers now, and keeps the earlier.
	ctx.CancelTimer(w.clock.timer(closeTimer, w.closesAt(&added)))
	if o.waits {
		ctx.SetTimer(w.clock.timer(closeTimer, w.closesAt(o)))
	} else {
		o.closed = actor.NoTime
	}
	w.expect(ctx, o, added.due)
	return nil
}
