package detect

import "github.com/brume-edge/brume/sdk/go/actor"

// Summarize implements plugins.Summarizer.
func (d *detect) Summarize(ctx *actor.Context, out *actor.Emitter) {
	out.Table("last")
	for i, value := range d.last.Get(ctx) {
		out.Value(d.watched.names[i], value)
	}
	if out.End(); d.heartbeat > 0 && d.reported.Has(ctx) {
		out.Time("reported", d.reported.Get(ctx))
	}
}
