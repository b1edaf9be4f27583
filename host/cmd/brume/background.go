package main

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

const statusEvery = 200 * time.Millisecond

// onEach calls f for each event, until ctx ends.
func onEach[T any](ctx context.Context, events <-chan T, f func()) {
	for {
		select {
		case <-events:
			f()
		case <-ctx.Done():
			return
		}
	}
}

// catchHangups keeps SIGHUP from ending the process.
func catchHangups() <-chan os.Signal {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	return hangups
}

// showStatus keeps a line up to date on the terminal, if there is one, until stop is called.
func (c *cli) showStatus(line func() string) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var showing sync.WaitGroup
	if c.console.IsTerminal() {
		showing.Go(func() {
			defer c.console.SetStatus("")
			onEach(ctx, time.Tick(statusEvery), func() { c.console.SetStatus(line()) })
		})
	}
	return func() { cancel(); showing.Wait() }
}
