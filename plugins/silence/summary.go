package silence

import "github.com/brume-edge/brume/sdk/go/actor"

// Summarize implements plugins.Summarizer.
func (s *silence) Summarize(ctx *actor.Context, out *actor.Emitter) {
	if s.status.Has(ctx) {
		st := s.status.Get(ctx)
		out.String("state", st.state).Time("since", st.since).Value("last_seen", st.lastSeen)
	}
}
