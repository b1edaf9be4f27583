package window

import (
	"github.com/brume-edge/brume/plugins/internal/aggregate"
	"github.com/brume-edge/brume/sdk/go/actor"
)

// addToSession adds a row at time t, and reports whether an open session takes it. Each
// session is one pane, which ends a gap after its last record.
func (w *window) addToSession(ctx *actor.Context, o *open, row *aggregate.Row, t, now actor.Time) bool {
	end := t.Add(w.gap)
	if n := len(o.recent); n > 0 {
		// The timer stays where it is, and finds out that the session has grown.
		if p := &o.recent[n-1]; p.start <= t && t < p.end {
			p.end = max(p.end, end)
			w.aggregates.Add(p.summary, row, o.seq)
			return true
		}
	}
	p := w.queue.absorb(ctx, o, pane{start: t, end: end})
	if p.end <= now { // It has met no open session, since those end later.
		ctx.Emit().To(w.late).Forward()
		return false
	}
	w.aggregates.Add(p.summary, row, o.seq)
	w.queue.put(ctx, o, p)
	w.expect(ctx, o, p.end)
	return true
}

// closeSession emits the first session if it still ends when it was due to, and finds the next end.
func (w *window) closeSession(ctx *actor.Context, o *open) {
	p, _ := w.queue.first(ctx, o)
	if p.end <= o.due {
		w.emit(ctx, p.start, p.end, p.summary, false)
		w.queue.drop(ctx, o, p)
		p, o.waits = w.queue.first(ctx, o)
	}
	o.due = p.end
}
