package latest

import "github.com/brume-edge/brume/sdk/go/actor"

// Summarize implements plugins.Summarizer.
func (l *latest) Summarize(ctx *actor.Context, out *actor.Emitter) {
	out.Table("tags")
	for _, r := range l.tags.all(ctx) {
		out.Table(r.Name).Value("value", r.Value).Time("time", r.Time).End()
	}
	out.End()
}
