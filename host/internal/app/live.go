package app

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"sync"

	"github.com/brume-edge/brume/host/internal/abi"
	"github.com/brume-edge/brume/host/internal/engine"
	"github.com/brume-edge/brume/host/internal/manifest"
	"github.com/brume-edge/brume/host/internal/pipeline"
	"github.com/brume-edge/brume/host/internal/runner"
	"github.com/brume-edge/brume/host/internal/sandbox"
	"github.com/brume-edge/brume/host/internal/store"
)

// Live is a pipeline while it runs as one version of its file. A reload makes a new one.
// Any goroutine may use it. Actors are given by their place in Spec.Actors.
type Live struct {
	*runner.Runner
	Spec *pipeline.Pipeline
	// Store has what is committed.
	Store store.Reader
	// Earlier holds the last status of the versions that ran before this one, added up.
	Earlier Totals

	loaded *Pipeline
	base   runner.Config // what all versions share
	// stale removes the overrides of the nodes that have changed in the file.
	stale []store.Change

	started, ended chan struct{}
	stop           context.CancelFunc
	err            error

	// steering lets one change through at a time. mu guards what the engine's goroutine changes too.
	steering sync.Mutex
	mu       sync.Mutex
	code     []abi.Actor
	override []override
	manifest *manifest.Manifest
}

// restore makes a loaded pipeline ready to run on a store, with the changes that were made while it last ran.
func restore(p *Pipeline, base runner.Config) (*Live, error) {
	l := &Live{
		Spec: p.Spec, Store: base.Store, loaded: p, base: base, code: slices.Clone(p.Actors),
		started: make(chan struct{}), ended: make(chan struct{}),
	}
	candidates, err := l.loadOverrides()
	if err != nil {
		return nil, err
	}
	if l.manifest, err = l.checkStore(p.Spec, l.code); err != nil {
		return nil, err
	}
	if err := l.manifest.Save(base.Store); err != nil {
		return nil, err
	}

	cfg := base
	cfg.Pipeline, cfg.Inputs, cfg.Actors, cfg.Outputs = p.Spec, p.Inputs, slices.Clone(l.code), p.Outputs
	cfg.Identify, cfg.Final = l.manifest.Identify, base.Final || p.app.Final || p.Spec.State.Final
	if cfg.Resume.Durable {
		cfg.MaxBacklog /= int64(max(len(p.Outputs), 1))
	}
	cfg.Measure, cfg.Started = p.app.Measure, func() { close(l.started) }
	cfg.Prepare = func(e *engine.Engine, save runner.Save) {
		for i, o := range l.override {
			e.Rescale(i, cmp.Or(o.Parallelism, p.Spec.Actors[i].Parallelism), nil)
			if candidates[i] != nil {
				l.propose(e, save, i, candidates[i], nil, func(error) {})
			}
		}
	}
	if l.Runner, err = runner.New(cfg); err != nil {
		return nil, err
	}
	if sandbox.Interpreted() && slices.ContainsFunc(p.digests, func(digest string) bool { return digest != "" }) {
		p.log.Warn("modules are interpreted on this processor, which is many times slower; standard actors run at full speed with `use`")
	}
	return l, nil
}

// checkStore returns the manifest that the store would have with this pipeline, unless that would strand or misread its data.
func (l *Live) checkStore(spec *pipeline.Pipeline, code []abi.Actor) (*manifest.Manifest, error) {
	m, err := manifest.Load(l.Store)
	if err != nil {
		return nil, err
	}
	problems, err := m.Update(l.Store, spec, code, func(verb string) string { return l.loaded.app.StateCommand(verb, spec) })
	return m, cmp.Or(err, problems.Err())
}

// launch runs the pipeline on a goroutine of its own, and reports whether its inputs started.
func (l *Live) launch(ctx context.Context) bool {
	l.steering.Lock() // A new override must not come before the removal of the stale ones.
	defer l.steering.Unlock()
	ctx, l.stop = context.WithCancel(ctx)
	go func() {
		defer close(l.ended)
		defer l.stop()
		l.err = l.Run(ctx)
	}()
	select {
	case <-l.started:
	case <-l.ended:
		return l.err == nil
	}
	if len(l.stale) > 0 {
		_ = l.Steer(ctx, func(_ *engine.Engine, save runner.Save) { save(l.stale...) }) // If it has stopped, the next start tries again.
	}
	return true
}

// Running reports whether the pipeline has started its inputs and has not ended.
func (l *Live) Running() bool {
	select {
	case <-l.started:
		return !l.Ended()
	default:
		return false
	}
}

// Ended reports whether this version has stopped for good.
func (l *Live) Ended() bool {
	select {
	case <-l.ended:
		return true
	default:
		return false
	}
}

// ScratchDir returns a folder for a file as large as the store, or "" for the system's temporary one, which may be in memory.
func (l *Live) ScratchDir() string {
	if !l.base.Resume.Durable {
		return ""
	}
	return filepath.Dir(l.base.Resume.CacheDir)
}

func (l *Live) close() {
	l.Close()
	for _, code := range l.code {
		code.Close()
	}
}

// ActorInfo says what an actor runs.
type ActorInfo struct {
	*abi.Description
	// SHA256 is its module's digest, or empty if it has none. Swapped says that this is not the file's.
	SHA256  string
	Swapped bool
	// Candidate is the digest of the module that takes over with the next record, if any.
	Candidate string
	// Rescaled says that a user has set its parallelism.
	Rescaled bool
}

// Actor describes an actor as it is now.
func (l *Live) Actor(i int) ActorInfo {
	l.mu.Lock()
	defer l.mu.Unlock()
	o := l.override[i]
	return ActorInfo{l.code[i].Description(), cmp.Or(o.Module, l.loaded.digests[i]), o.Module != "", o.Candidate, o.Parallelism != 0}
}
