package app

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/actor/sandbox"
	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/runtime/engine"
	"github.com/brume-edge/brume/host/internal/runtime/manifest"
	"github.com/brume-edge/brume/host/internal/runtime/runner"
	"github.com/brume-edge/brume/host/internal/state/override"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// Live is a pipeline while it runs as one version of its file. A reload makes a new one.
// Any goroutine may use it. Actors are given by their place in Spec.Actors.
type Live struct {
	Runner
	Spec *pipeline.Pipeline
	// Store is that of the Storage. It has all that is committed only if the backend allows a Savepoint.
	Store store.Reader
	// Earlier adds up the versions that ran before this one.
	Earlier Totals

	loaded *Pipeline
	base   runner.Config // what all versions share
	// stale has the changes that remove overrides which no longer apply.
	stale []store.Change

	started, ended chan struct{}
	stop           context.CancelCauseFunc
	err            error

	// steering is a lock that a context can give up on. It is held during a change, and until the pipeline has started.
	steering chan struct{}
	// mu guards the rest, which the engine's goroutine changes too.
	mu       sync.Mutex
	code     []abi.Actor
	override []override.Override
	manifest *manifest.Manifest
}

// restore makes a version of the pipeline ready to run, with the overrides from when it last ran.
func (p *Pipeline) restore(base runner.Config) (*Live, error) {
	letters, err := p.Transition.prepare(base)
	if err != nil {
		return nil, err
	}
	stored, err := p.readStored(base.Store, p.log)
	if err != nil {
		return nil, err
	}
	l := &Live{
		Spec: p.Spec, Store: base.Store, loaded: p, base: base,
		stale: stored.stale, code: stored.code, override: stored.overrides, manifest: stored.manifest,
		started: make(chan struct{}), ended: make(chan struct{}), steering: make(chan struct{}, 1),
	}
	l.steering <- struct{}{}

	cfg := base
	cfg.Pipeline, cfg.Inputs, cfg.Actors, cfg.Outputs = p.Spec, p.Inputs, slices.Clone(l.code), p.Outputs
	cfg.Identify, cfg.Renew, cfg.ReplayFirst = l.identify, l.renew, letters
	cfg.Final = base.Final || p.app.Final || p.Spec.State.Final
	if cfg.Resume.Durable {
		cfg.MaxBacklog /= int64(max(len(p.Outputs), 1))
	}
	cfg.Measure, cfg.Started = p.app.Measure || l.autoscaled(), func() { close(l.started) }
	cfg.Prepare = func(e *engine.Engine, save runner.Save) {
		for i, o := range l.override {
			e.Rescale(i, cmp.Or(o.Parallelism, p.Spec.Actors[i].Parallelism), nil)
			if candidate := stored.candidates[i]; candidate != nil {
				l.propose(e, save, i, candidate, nil, func(error) {})
			}
		}
		if !base.Paused { // Nothing is committed unless the inputs start.
			l.dropStale(save)
		}
	}
	if err = l.manifest.Save(base.Store); err == nil {
		l.Runner, err = p.backend.NewRunner(p, cfg)
	}
	if err != nil {
		stored.closeSwapped()
		return nil, err
	}
	if warning := p.app.budget.enter(l.demand()); warning != "" {
		p.log.Warn(warning)
	}
	if sandbox.Interpreted() && slices.ContainsFunc(p.digests, func(digest string) bool { return digest != "" }) {
		p.log.Warn("modules are interpreted on this processor, which is many times slower; " +
			"standard actors run at full speed with `use`")
	}
	return l, nil
}

// restoreNext makes another version ready to take the place of l, which has stopped.
func (l *Live) restoreNext(next *Pipeline, paused bool) (*Live, error) {
	base := l.base
	base.Paused, next.backend, next.storage = paused, l.loaded.backend, l.loaded.storage
	live, err := next.restore(base)
	if err == nil {
		live.Earlier = l.Earlier.Plus(l.Status())
	}
	return live, err
}

func (l *Live) identify(node string) (storeID, firstName string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.manifest.Identify(node)
}

func (l *Live) renew(node string) (storeID string, change store.Change) {
	l.mu.Lock()
	defer l.mu.Unlock()
	storeID = l.manifest.Renew(node)
	return storeID, l.manifest.Change()
}

func (l *Live) dropStale(save runner.Save) {
	if len(l.stale) > 0 {
		save(l.stale...)
		// A candidate may have had its verdict since stale was made.
		l.mu.Lock()
		defer l.mu.Unlock()
		for i, o := range l.override {
			save(o.Change(l.Spec.Actors[i].Name))
		}
	}
	l.stale = nil
}

// launch runs the pipeline on a goroutine of its own, and reports whether its inputs started.
// No change can be made to it until the caller has called unlock.
func (l *Live) launch(ctx context.Context) bool {
	ctx, l.stop = context.WithCancelCause(ctx)
	go func() {
		defer close(l.ended)
		var scaling sync.WaitGroup
		defer scaling.Wait()
		defer l.stop(nil)
		if l.autoscaled() {
			scaling.Go(func() { l.autoscale(ctx) })
		}
		l.err = l.Run(ctx)
	}()
	select {
	case <-l.started:
	case <-l.ended:
	}
	return chans.Closed(l.started)
}

// lock waits until no other change is being made.
func (l *Live) lock(ctx context.Context) error {
	select {
	case l.steering <- struct{}{}:
		return nil
	case <-l.ended:
		return runner.ErrStopped
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *Live) unlock() { <-l.steering }

// Running reports whether the pipeline has started its inputs and has not ended.
func (l *Live) Running() bool { return chans.Closed(l.started) && !l.Ended() }

// Ended reports whether this version has stopped for good.
func (l *Live) Ended() bool { return chans.Closed(l.ended) }

// LosesBacklog reports whether a backlog ends with the run: it is in memory, and an input cannot be read again.
func (l *Live) LosesBacklog() bool {
	return !l.base.Resume.Durable && slices.ContainsFunc(l.loaded.Inputs, func(in stream.Input) bool {
		return !in.Traits().Replayable
	})
}

func (l *Live) close() {
	l.Close()
	closeActors(l.code)
	l.loaded.app.budget.leave(l)
}

// ActorInfo says what an actor runs.
type ActorInfo struct {
	*abi.Description
	// SHA256 is its module's digest, or empty if it has none. Swapped says that this is not the file's.
	SHA256  string
	Swapped bool
	// Candidate is the digest of the module that takes over with the next record, if any.
	Candidate string
	// Rescaled says that a user has set its parallelism, which then no longer follows the load.
	Rescaled bool
}

// Actor describes an actor as it is now.
func (l *Live) Actor(i int) ActorInfo {
	l.mu.Lock()
	defer l.mu.Unlock()
	o := l.override[i]
	return ActorInfo{
		l.code[i].Description(), cmp.Or(o.Module, l.loaded.digests[i]), o.Module != "", o.Candidate, o.Parallelism != 0,
	}
}
