package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/brume-edge/brume/bench/internal/lab"

	"github.com/brume-edge/brume/internal/rig"
)

// A steered is Brume between two pipes, with its API on.
type steered struct {
	*lab.Lab
	*rig.Process
	operator string
	results  arrivals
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
	s := &steered{Lab: l, operator: "http://" + addr + "/v1/pipelines/" + name + "/operators/job"}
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
	if err := l.Await(s.Process, "results", s.results.count, 1); err != nil {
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

// call uses a route below the actor's.
func (s *steered) call(method, path string, body []byte, answer any) error {
	request, err := http.NewRequestWithContext(s.Ctx, method, s.operator+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+lab.APIToken)
	response, err := (&http.Client{Timeout: rig.Patience}).Do(request)
	if err != nil {
		return fmt.Errorf("%w%s", err, lab.LastWords(s.Process))
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(response.Body) // The status says enough.
		return fmt.Errorf("%s %s: %s: %s", method, request.URL, response.Status, text)
	}
	return json.NewDecoder(response.Body).Decode(answer)
}

// finish ends the input, and checks every result.
func (s *steered) finish(chain func(index int) int64) error {
	s.stopFeeding()
	s.feeding.Wait()
	if status, err := s.Wait(); err != nil || status != 0 {
		return lab.Ended(s.Process)
	}
	return chains(s.results.text.String(), s.fed, chain)
}

func (s *steered) close() {
	s.stopFeeding()
	s.Kill()
	s.feeding.Wait()
}

// arrivals notes when a process writes.
type arrivals struct {
	mu    sync.Mutex
	text  bytes.Buffer
	lines int
	times []time.Time
}

func (a *arrivals) Write(p []byte) (int, error) {
	now := time.Now()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.lines, a.times = a.lines+bytes.Count(p, []byte("\n")), append(a.times, now)
	return a.text.Write(p)
}

func (a *arrivals) count() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.lines
}

// longestGap returns the longest silence between a time and now.
func (a *arrivals) longestGap(since time.Time) (longest time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	first, _ := slices.BinarySearchFunc(a.times, since, time.Time.Compare)
	for _, t := range a.times[first:] {
		longest, since = max(longest, t.Sub(since)), t
	}
	return max(longest, time.Since(since))
}
