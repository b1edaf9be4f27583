package alarm

import "github.com/brume-edge/brume/sdk/go/actor"

// Summarize implements plugins.Summarizer.
func (a *alarm) Summarize(ctx *actor.Context, out *actor.Emitter) {
	if !a.status.Has(ctx) {
		return
	}
	s := a.status.Get(ctx)
	out.String("state", string(s.state)).Time("since", s.since).Value("value", s.value).Time("last_seen", s.lastSeen)
	if s.level != s.state {
		out.String("next_state", string(s.level)).Time("next_at", a.Deadline(ctx))
	}
}
