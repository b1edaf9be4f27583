package app

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/oklog/run"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/runtime/runner"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// Run runs pipelines side by side until they have all ended, or ctx has. If one can't
// be restored from its store, none starts; after that, one that fails leaves the others
// running. It calls ready, if that is not nil, once all are restored.
func Run(ctx context.Context, pipelines []*Pipeline, ready func()) error {
	for i, p := range pipelines {
		defer p.Close()
		if j := slices.IndexFunc(pipelines[:i], func(q *Pipeline) bool { return q.Spec.Name == p.Spec.Name }); j >= 0 {
			return pipeline.Problems{
				p.Spec.Problem([]string{"name"}, "%s is also named %q; give each its own name",
					pipelines[j].Spec.File, p.Spec.Name),
			}
		}
	}
	for _, p := range pipelines {
		if err := p.start(nil); err != nil {
			return err
		}
		defer p.release()
	}
	if ready != nil {
		ready()
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var group run.Group
	var running sync.WaitGroup
	running.Add(len(pipelines))
	failures := make([]error, len(pipelines))
	for i, p := range pipelines {
		group.Add(func() error {
			if err := p.serve(ctx, nil); err != nil {
				if failures[i] = p.blame(err); len(pipelines) > 1 {
					p.log.Error("stopped", "error", err)
				}
			}
			// The first member to return stops the group, so each waits for the rest.
			running.Done()
			running.Wait()
			return nil
		}, func(error) { stop() })
	}
	return errors.Join(append(failures, group.Run())...)
}

// Replay runs the dead letters that pick chooses through the pipeline, and leaves its inputs alone.
func (p *Pipeline) Replay(ctx context.Context, pick func(number uint64, letter *store.DeadLetter) bool) error {
	defer p.Close()
	if err := p.start(pick); err != nil {
		return err
	}
	defer p.release()
	return p.blame(p.serve(ctx, nil))
}

// RunOn runs the pipeline on a store that the caller has opened in dir and will close, until the
// pipeline ends or ctx has. It calls ready, if that is not nil, once the pipeline is restored.
func (p *Pipeline) RunOn(ctx context.Context, dir string, s store.Store, ready func()) error {
	defer p.Close()
	cfg := p.config()
	if err := useDurable(&cfg, dir, s); err != nil {
		return p.blame(err)
	}
	if err := p.restoreOn(cfg); err != nil {
		return p.blame(err)
	}
	defer func() { p.Live().close() }()
	if ready != nil {
		ready()
	}
	return p.blame(p.serve(ctx, nil))
}

var errRunAlready = errors.New("it has been run already; load it again")

func (p *Pipeline) config() runner.Config {
	return runner.Config{Log: p.log, Stderr: p.app.Stderr, ListLetters: p.app.StateCommand("dead", p.Spec)}
}

// start opens the store and restores the pipeline from it.
func (p *Pipeline) start(replay func(uint64, *store.DeadLetter) bool) (err error) {
	if p.Live() != nil {
		return p.blame(errRunAlready)
	}
	cfg := p.config()
	cfg.Replay = replay
	if err = p.openStore(&cfg); err == nil {
		err = p.claim(&cfg)
	}
	if err == nil {
		err = p.adopt(cfg)
	}
	if err != nil && cfg.Store != nil {
		cfg.Store.Close()
	}
	return p.blame(err)
}

// adopt is restoreOn for a store that release is to close.
func (p *Pipeline) adopt(cfg runner.Config) error {
	p.release = sync.OnceFunc(func() {
		p.Live().close()
		cfg.Store.Close()
	})
	return p.restoreOn(cfg)
}

func (p *Pipeline) restoreOn(cfg runner.Config) error {
	if p.Live() != nil {
		return errRunAlready
	}
	live, err := p.restoreHasty(cfg)
	if err == nil {
		p.live.Store(live)
		close(p.restored)
	}
	return err
}

// Restored is closed once Live is not nil.
func (p *Pipeline) Restored() <-chan struct{} { return p.restored }

// blame names the pipeline in an error that doesn't yet.
func (p *Pipeline) blame(err error) error {
	if err == nil || errors.As(err, new(pipeline.Problems)) {
		return err
	}
	return fmt.Errorf("%s: %w", p.Spec.File, err)
}

// Live returns the pipeline as it runs now, or last ran. It is nil until it has started.
func (p *Pipeline) Live() *Live { return p.live.Load() }

// Status is false until the pipeline has started.
func (p *Pipeline) Status() (runner.Status, bool) {
	if live := p.Live(); live != nil {
		return live.Status(), true
	}
	return runner.Status{}, false
}
