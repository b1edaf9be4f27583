package window

import "github.com/brume-edge/brume/sdk/go/actor"

// Summarize implements plugins.Summarizer.
func (w *window) Summarize(ctx *actor.Context, out *actor.Emitter) {
	o := w.open.Get(ctx)
	if o.waits && !w.counted && w.gap == 0 {
		out.Time("next_close", w.closesAt(&o))
	}
	// Unless windows overlap, a pane is a whole window.
	name := "open_windows"
	if w.gap == 0 && w.grid.overlaps() {
		name = "latest_panes"
	}
	out.List(name)
	for _, p := range o.recent {
		if out.Table(""); !w.counted {
			out.Time("start", p.start).Time("end", p.end)
		}
		w.aggregates.Write(ctx, out, p.summary)
		out.End()
	}
	if out.End(); o.older > 0 {
		out.Int("earlier_ones", o.older)
	}
}
