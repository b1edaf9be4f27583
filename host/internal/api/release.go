package api

import (
	"context"
	"net/http"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/host/internal/app"
)

// A Follower runs the releases that appear at a registry's tag.
type Follower interface {
	// Status does not wait for the pipeline or the registry.
	Status() client.Release
	RollBack(context.Context) error
}

// getRelease answers even when no release has ever run, and there is no pipeline to ask about.
func (s *Server) getRelease(*http.Request) (client.Release, error) {
	if s.follower == nil {
		return client.Release{}, failure(http.StatusNotFound, "this host does not follow a registry's tag")
	}
	return s.follower.Status(), nil
}

func rollBack(m *monitor, r *http.Request) (client.Pipeline, error) {
	if m.follower == nil {
		return client.Pipeline{}, failure(http.StatusConflict,
			"%s does not come from a registry, so it has no releases; put the old file back and reload", m.Spec.Name)
	}
	return m.change(r.Context(), func(*app.Live) error { return m.follower.RollBack(r.Context()) })
}

func (s scope) release(r client.Release) {
	s.gauge("release_registry_ok", "1 if the last look at the tag, with any download, has succeeded.",
		flag(r.Trouble == "" && !r.Checked.IsZero()))
	if r.Digest != "" {
		s.with("digest", r.Digest).gauge("release_info", "1 for the release that runs.", 1)
		s.gauge("release_published_timestamp_seconds", "When that was pushed.", float64(r.Published.Unix()))
		s.gauge("release_on_trial", "1 while it is on trial.", flag(r.Trial != ""))
	}
	if a := r.LastAttempt; a != nil {
		s.with("digest", a.Digest).with("outcome", a.Outcome).
			gauge("release_attempt_info", "1 for the latest release found at the tag, and what became of it.", 1)
		s.gauge("release_attempt_timestamp_seconds", "When that outcome was reached.", float64(a.At.Unix()))
	}
}
