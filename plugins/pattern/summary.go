package pattern

import "github.com/brume-edge/brume/sdk/go/actor"

// Summarize implements plugins.Summarizer.
func (p *pattern) Summarize(ctx *actor.Context, out *actor.Emitter) {
	g := p.progress.Get(ctx)
	out.List("partial_matches")
	for i := range g.partials {
		m := &g.partials[i]
		out.Table("").Time("start", m.start).Int("records", int64(len(m.picks)))
		if g.stepIndexes == nil { // Otherwise its steps are those of an earlier version of the file.
			out.String("step", p.plan.steps[m.last().step].name)
		}
		out.End()
	}
	out.End()
}
