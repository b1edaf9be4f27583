package api

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/runtime/runner"
)

const (
	sampleEvery = time.Second
	// Rates are over this many samples.
	rateSamples = 5
	// freshWait is how long a request waits for a new sample before it makes do with the last.
	freshWait = 300 * time.Millisecond
)

// A view is the latest status of one version of a pipeline, and one from a few seconds before.
type view struct {
	live      *app.Live
	now, then runner.Status
	taken     time.Time
	// ended says that the version had stopped, and so has no rates.
	ended bool
	// recent has what each node has done in the last minute or two.
	recent map[string]recent
}

// blank is the view of a version that has done nothing yet.
func blank(live *app.Live) *view {
	s := runner.Blank(live.Spec)
	return &view{live: live, now: s, then: s}
}

// A monitor samples a pipeline's status on behalf of all requests, so that none of them waits for the engine.
type monitor struct {
	*app.Pipeline
	// follower is nil unless the pipeline comes from a registry.
	follower Follower
	view     atomic.Pointer[view]
	sizes    atomic.Pointer[map[string]stateSize]
	alarms   atomic.Pointer[map[string]*client.Alarms]
	// pausing counts the pauses that wait for the engine.
	pausing   atomic.Int32
	lastPause atomic.Pointer[pauseChange]
	// wanted asks for a sample ahead of time.
	wanted chan struct{}
	// These are locks: changing for the change that is under way, and transfer for a module or savepoint being sent.
	changing, transfer chan struct{}
	// stop ends the sampling, and waits for that.
	stop func()

	mu sync.Mutex
	// next is closed when the sample that has not begun yet is done.
	next chan struct{}
}

func newMonitor(p *app.Pipeline) *monitor {
	m := &monitor{
		Pipeline: p, next: make(chan struct{}),
		wanted: make(chan struct{}, 1), changing: make(chan struct{}, 1), transfer: make(chan struct{}, 1),
	}
	m.sizes.Store(new(map[string]stateSize))
	m.alarms.Store(new(map[string]*client.Alarms))
	return m
}

func (m *monitor) sampleStatus(ctx context.Context) {
	tick := time.NewTicker(sampleEvery)
	defer tick.Stop()
	var live *app.Live
	var history []runner.Status
	var remembered memories
	for regular := false; ; {
		m.mu.Lock()
		done := m.next
		m.next = make(chan struct{})
		m.mu.Unlock()

		if current := m.Live(); current != live {
			live, history, remembered = current, []runner.Status{blank(current).then}, memories{}
		}
		status := live.Status()
		m.view.Store(&view{live, status, history[0], time.Now(), live.Ended(), remembered.update(status)})
		close(done)
		if regular {
			history = append(history[max(0, len(history)+1-rateSamples):], status)
		}

		select {
		case <-tick.C:
			regular = true
		case <-m.wanted:
			regular = false
		case <-ctx.Done():
			return
		}
	}
}

// refresh has the monitors take new samples, and waits for those a short while.
func refresh(ctx context.Context, monitors ...*monitor) {
	ctx, cancel := context.WithTimeout(ctx, freshWait)
	defer cancel()
	var pending []chan struct{}
	for _, m := range monitors {
		m.mu.Lock()
		pending = append(pending, m.next)
		m.mu.Unlock()
		chans.Nudge(m.wanted)
	}
	for _, done := range pending {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
}

// latest returns the last view of the version that runs now.
func (m *monitor) latest() *view {
	live := m.Live()
	if v := m.view.Load(); v != nil && v.live == live {
		return v
	}
	return blank(live)
}

// A pauseChange is a pause or a resume that has taken effect.
type pauseChange struct {
	live   *app.Live
	paused bool
	at     time.Time
}

// paused does not wait for a sample, which after a resume may be a long batch away.
func (m *monitor) paused(v *view) bool {
	if last := m.lastPause.Load(); last != nil && last.live == v.live && last.at.After(v.taken) {
		return last.paused
	}
	return v.now.Paused
}

// take waits until a slot is free.
func take(ctx context.Context, slot chan struct{}) (release func(), err error) {
	select {
	case slot <- struct{}{}:
		return func() { <-slot }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
