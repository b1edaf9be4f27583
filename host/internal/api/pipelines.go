package api

import (
	"context"
	"slices"
	"sync"

	"github.com/brume-edge/brume/host/internal/app"
)

// Add shows a pipeline in the API, from when it is restored until it is removed. It is safe while serving.
func (s *Server) Add(p *app.Pipeline) {
	m := newMonitor(p)
	m.follower = s.follower
	ctx, cancel := context.WithCancel(context.Background())
	var sampling sync.WaitGroup
	m.stop = func() { cancel(); sampling.Wait() }
	for _, sample := range []func(context.Context){m.sampleStatus, m.sampleSizes, m.sampleAlarms} {
		sampling.Go(func() {
			select {
			case <-p.Restored():
				sample(ctx)
			case <-ctx.Done():
			}
		})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.added = append(s.added, m)
}

// Remove undoes Add, and leaves the pipeline itself alone.
func (s *Server) Remove(p *app.Pipeline) {
	s.removeFunc(func(m *monitor) bool { return m.Pipeline == p })
}

func (s *Server) removeFunc(goes func(*monitor) bool) {
	s.mu.Lock()
	before := s.added
	s.added = slices.DeleteFunc(slices.Clone(before), goes)
	s.mu.Unlock()
	for _, m := range before {
		if goes(m) {
			m.stop()
		}
	}
}

// monitors returns those of the pipelines that are restored.
func (s *Server) monitors() []*monitor {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.added), func(m *monitor) bool { return m.Live() == nil || m.Gone() })
}
