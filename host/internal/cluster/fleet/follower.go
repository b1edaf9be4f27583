// Package fleet publishes a pipeline's releases, and runs those that appear at a registry's tag.
//
// A Follower has one goroutine that decides, and one that polls and downloads. Each decision is in the record before it
// takes effect on the store, so a start after a crash goes on from the record alone.
package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/base/retry"
	"github.com/brume-edge/brume/host/internal/cluster/fleet/registry"
	"github.com/brume-edge/brume/host/internal/cluster/fleet/release"
	"github.com/brume-edge/brume/host/internal/runtime/runner"
)

// The defaults of Options.
const (
	DefaultPoll  = 5 * time.Minute
	DefaultTrial = 5 * time.Minute
)

// Options say what to follow.
type Options struct {
	Source registry.Address
	Trust  release.Keys
	// Poll is the time between two looks at the tag, and Trial how long a release must run before it counts as good.
	Poll, Trial time.Duration
}

// A Viewer shows the pipeline that runs.
type Viewer interface {
	Add(*app.Pipeline)
	Remove(*app.Pipeline)
}

// A Follower runs the releases at a tag, one after another. Its exported methods are safe for concurrent use.
type Follower struct {
	opts Options
	log  *slog.Logger
	lock *os.File

	// calls run on the goroutine that decides, until done is closed.
	calls chan func(context.Context)
	done  chan struct{}
	// lookNow asks for a look at the tag ahead of time.
	lookNow chan struct{}
	status  atomic.Pointer[client.Release]
	last    atomic.Pointer[app.Pipeline]

	// The rest belongs to the goroutine that decides.
	gateway
	viewer Viewer
	// running is nil while no release runs. stopped then says why, and restart when to try again.
	running  *running
	stopped  error
	restart  <-chan time.Time
	restarts backoff.BackOff
	// endless is set once a release has run whose inputs do not end.
	endless bool
	judge   *judge
	history history
	tag     tagState
}

// running is a pipeline that has been started. It stays the same through releases that take over without a stop.
type running struct {
	*app.Pipeline
	stop  context.CancelFunc
	ended chan error
}

// New opens the gateway's folder. Close must follow.
func New(a *app.App, o Options) (_ *Follower, err error) {
	o.Poll, o.Trial = cmp.Or(o.Poll, DefaultPoll), cmp.Or(o.Trial, DefaultTrial)
	f := &Follower{
		opts: o, log: a.Log, gateway: gateway{app: a, source: o.Source},
		restarts: retry.Backoff(time.Second, time.Minute),
		calls:    make(chan func(context.Context)), done: make(chan struct{}), lookNow: make(chan struct{}, 1),
	}
	if f.folder, err = folderOf(a, o.Source); err != nil {
		return nil, err
	}
	if f.lock, err = f.folder.lock(); err != nil {
		return nil, err
	}
	if f.record, err = f.folder.readRecord(); errors.Is(err, errDamagedRecord) {
		f.log.Error("the record of releases is lost, so the tag's is taken as if it were the first", "error", err)
	} else if err != nil {
		f.Close()
		return nil, err
	}
	for _, r := range f.record.forgetUntrusted(o.Trust) {
		f.log.Warn(fmt.Sprintf("release %s will not run, since no key given to --trust has signed it", r))
	}
	f.publish()
	return f, nil
}

// Close frees the folder for another process.
func (f *Follower) Close() { f.lock.Close() }

// Pipeline returns the one that runs, or last ran. It is nil until one has.
func (f *Follower) Pipeline() *app.Pipeline { return f.last.Load() }

// Run follows the tag until ctx ends, or a release's inputs have. It outlasts any other end of a release, since the
// next one may be the repair. It calls ready once it has started what is on the disk. viewer may be nil.
func (f *Follower) Run(ctx context.Context, viewer Viewer, ready func()) error {
	var polling sync.WaitGroup
	defer polling.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer close(f.done)

	f.viewer = viewer
	f.resume(ctx)
	f.publish()
	ready()
	polling.Go(func() { f.poll(ctx) })
	err := f.decide(ctx)
	f.noteCleanStop() // It is not deferred, since a panic is no clean stop.
	return err
}

// decide returns with no release running.
func (f *Follower) decide(ctx context.Context) error {
	for samples, checks := time.Tick(f.opts.Trial), time.Tick(checkEvery); ; f.publish() {
		var ended <-chan error
		var check <-chan time.Time
		if f.running != nil {
			if ended = f.running.ended; f.record.trial() != nil {
				check = checks
			}
		}
		select {
		case <-ctx.Done():
			return f.halt()
		case call := <-f.calls:
			call(ctx)
		case err := <-ended:
			if f.forget(); ctx.Err() != nil {
				return err
			} else if f.settleEnd(ctx, err) {
				return nil
			}
		case <-f.restart:
			f.startCurrent(ctx)
		case <-check:
			f.checkTrial(ctx)
		case <-samples:
			if f.running != nil {
				f.history.add(f.running.Live())
				f.restarts.Reset()
			}
		}
	}
}

// do runs a function on the goroutine that decides, and waits for it.
func (f *Follower) do(ctx context.Context, call func(context.Context) error) error {
	result := make(chan error, 1)
	select {
	case f.calls <- func(life context.Context) { err := call(life); f.publish(); result <- err }:
	case <-f.done:
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-result:
		return err
	case <-f.done:
		return runner.ErrStopped
	}
}

// save stores the record where the gateway must go on whether or not that works, as on a full disk.
func (f *Follower) save() {
	if err := f.folder.writeRecord(f.record); err != nil {
		f.log.Error("the record of releases cannot be saved, so a restart goes on from the last one", "error", err)
		return
	}
	if f.tag.looked { // Until then, the folder may hold the start of a download from before a restart.
		f.folder.sweep(f.record, f.tag.incoming)
	}
}

// Status does not wait for the pipeline or the registry.
func (f *Follower) Status() client.Release { return *f.status.Load() }

func (f *Follower) publish() {
	s := client.Release{
		Source: f.source.String(), Checked: f.tag.checked, Trouble: f.tag.trouble, LastAttempt: f.tag.attempt,
	}
	if r := f.record.current(); r != nil && f.running != nil {
		s.Digest, s.Published = r.Digest.String(), r.Published
		if f.record.trial() != nil {
			s.Trial = f.judge.waitsFor(f.opts.Trial)
		}
	} else if f.stopped != nil {
		s.Stopped = clip(f.stopped)
	}
	if r := f.record.previous(); r != nil {
		s.Previous = r.Digest.String()
	}
	if a := f.record.Attempt; a != nil && s.LastAttempt == nil {
		s.LastAttempt = &client.Attempt{
			Digest: a.Release.Digest.String(), At: a.At, Outcome: string(a.Outcome), Reason: a.Reason,
		}
	}
	f.status.Store(&s)
}
