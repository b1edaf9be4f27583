package main

import (
	"context"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/brume-edge/brume/bench/internal/lab"
	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/internal/rig"
)

// A steered is a Brume process between two pipes, with its API on.
type steered struct {
	*lab.Lab
	*rig.Process
	api     *client.Client
	results lab.Lines
	// rate is the readings that it gets each second, and burst some more to send at once.
	rate, burst atomic.Int64

	stopFeeding context.CancelFunc
	feeding     sync.WaitGroup
	fed         int
}

func startSteered(l *lab.Lab, name, actor string, keys int) (*steered, error) {
	if err := l.Pipeline(name, lab.Job, "stdin = {}", actor, "stdout = {}"); err != nil {
		return nil, err
	}
	addr, err := rig.FreeAddr()
	if err != nil {
		return nil, err
	}
	s := &steered{Lab: l}
	if s.api, err = client.New(client.Options{URL: "http://" + addr, Token: lab.APIToken}); err != nil {
		return nil, err
	}
	cmd := lab.Listening(l.Fresh(name), addr)
	cmd.Stdout = &s.results
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if s.Process, err = rig.Start(cmd); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(l.Ctx)
	s.stopFeeding = stop
	s.feeding.Go(func() { s.feed(ctx, stdin, keys) })
	s.burst.Store(1)
	if err := l.Await(s.Process, "results", s.results.Count, 1); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// feed catches up after back-pressure, as a broker's queue would.
func (s *steered) feed(ctx context.Context, to io.WriteCloser, keys int) {
	defer to.Close()
	tick := time.NewTicker(time.Millisecond)
	defer tick.Stop()
	var text []byte
	for due, last := 0.0, time.Now(); ctx.Err() == nil; <-tick.C {
		now := time.Now()
		due, last = due+float64(s.burst.Swap(0))+float64(s.rate.Load())*now.Sub(last).Seconds(), now
		for text = text[:0]; s.fed < int(due); s.fed++ {
			text = appendIndexed(text, s.fed, keys)
		}
		if _, err := to.Write(text); err != nil {
			return // The process has ended, which finish reports.
		}
	}
}

// finish ends the input, and checks every result.
func (s *steered) finish(chain func(index int) int64) error {
	s.stopFeeding()
	s.feeding.Wait()
	if status, err := s.Wait(); err != nil || status != 0 {
		return lab.Ended(s.Process)
	}
	return chains(s.results.String(), s.fed, chain)
}

func (s *steered) close() {
	s.stopFeeding()
	s.Kill()
	s.feeding.Wait()
}

// longestGap returns the longest silence between a time and now.
func (s *steered) longestGap(since time.Time) (longest time.Duration) {
	times := s.results.Arrivals()
	first, _ := slices.BinarySearchFunc(times, since, time.Time.Compare)
	for _, t := range times[first:] {
		longest, since = max(longest, t.Sub(since)), t
	}
	return max(longest, time.Since(since))
}
