package main

import (
	"context"
	"os"

	"github.com/oklog/run"

	"github.com/brume-edge/brume/host"
	"github.com/brume-edge/brume/host/internal/base/systemd"
)

// notify keeps systemd informed, if it started this process, from when ready is closed until ctx ends.
func (c *cli) notify(ctx context.Context, group *run.Group, ready <-chan struct{}, pipelines []*host.Pipeline) {
	manager := systemd.Find(os.Getenv, c.log)
	if manager == nil {
		return
	}
	ctx, stop := context.WithCancel(ctx)
	group.Add(func() error {
		select {
		case <-ctx.Done():
		case <-ready:
			manager.Serve(ctx, func() {
				for _, p := range pipelines {
					p.Stats() // It waits for the engine to answer.
				}
			})
		}
		return nil
	}, func(error) { stop() })
}
