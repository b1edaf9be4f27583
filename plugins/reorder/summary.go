package reorder

import "github.com/brume-edge/brume/sdk/go/actor"

// Summarize implements plugins.Summarizer.
func (r *reorder) Summarize(ctx *actor.Context, out *actor.Emitter) {
	out.Int("held", r.backlog.Get(ctx).size)
}
