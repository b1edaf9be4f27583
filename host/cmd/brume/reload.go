package main

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/oklog/run"

	"github.com/brume-edge/brume/host"
)

// reloadOnDemand reloads every pipeline on SIGHUP, and with watch each one whose files change.
func (c *cli) reloadOnDemand(ctx context.Context, group *run.Group, pipelines []*host.Pipeline, watch bool) {
	ctx, stop := context.WithCancel(ctx)
	reload := func(p *host.Pipeline) {
		if err := p.Reload(ctx); err != nil && ctx.Err() == nil {
			c.log.Error("not reloaded", "pipeline", p.Name(), "error", err)
		}
	}
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	group.Add(func() error {
		var watching sync.WaitGroup
		defer watching.Wait()
		for _, p := range pipelines {
			if watch {
				watching.Go(func() { p.Watch(ctx, func() { reload(p) }) })
			}
		}
		for {
			select {
			case <-hangups:
				for _, p := range pipelines {
					reload(p)
				}
			case <-ctx.Done():
				return nil
			}
		}
	}, func(error) { stop() })
}
