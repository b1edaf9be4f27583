package correlate

import "github.com/brume-edge/brume/sdk/go/actor"

// Summarize implements plugins.Summarizer.
func (c *correlate) Summarize(ctx *actor.Context, out *actor.Emitter) {
	out.List("changes")
	for i, changes := range c.memory.Get(ctx) {
		for _, change := range changes {
			out.Table("").String("field", c.pairs[i].yName).Value("to", change.value).Time("time", change.time).End()
		}
	}
	out.End()
}
