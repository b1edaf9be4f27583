package trend

import "github.com/brume-edge/brume/sdk/go/actor"

// Summarize implements plugins.Summarizer.
func (tr *trend) Summarize(ctx *actor.Context, out *actor.Emitter) {
	l := tr.line.Get(ctx)
	if out.Int("count", l.fit.count); l.fit.count == 0 {
		return
	}
	out.Time("oldest", l.oldest).Time("latest", l.latest).Float("intercept", l.fit.at(l.latest))
	if slope, ok := l.fit.slope(); ok {
		out.Float("slope", slope)
	}
	if tr.alarms {
		out.Bool("alarmed", l.alarmed)
	}
}
