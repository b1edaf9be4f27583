package app

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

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
		if err := p.Restore(); err != nil {
			return p.blame(err)
		}
		defer p.release()
	}
	if ready != nil {
		ready()
	}

	var running sync.WaitGroup
	failures := make([]error, len(pipelines))
	for i, p := range pipelines {
		running.Go(func() {
			err := p.serve(ctx, nil)
			if failures[i] = p.blame(err); err != nil && len(pipelines) > 1 {
				p.log.Error("stopped", "error", err)
			}
		})
	}
	running.Wait()
	return errors.Join(failures...)
}

// RunOn is Run for one pipeline, on a mesh's store that the caller has opened in dir and will close.
func (p *Pipeline) RunOn(ctx context.Context, dir string, s store.Store, ready func()) error {
	p.SetBackend(replica{Opened{Storage: Storage{Store: s, Dir: dir, Borrowed: true}}})
	return Run(ctx, []*Pipeline{p}, ready)
}

// Replay runs the dead letters that pick chooses through the pipeline, and leaves its inputs alone.
func (p *Pipeline) Replay(ctx context.Context, pick func(number uint64, letter *store.DeadLetter) bool) error {
	if err := p.open(pick); err != nil {
		p.Close()
		return p.blame(err)
	}
	return p.blame(p.Serve(ctx, nil))
}

// Restore opens the store and starts the actors on it, but neither reads nor sends. Serve or Abandon must follow.
// Together they do what Run does, for a caller that must know that the pipeline can start before it may.
func (p *Pipeline) Restore() error { return p.open(nil) }

// Serve runs a restored pipeline until it ends, or ctx has. It calls started, if set, once the inputs have.
func (p *Pipeline) Serve(ctx context.Context, started func()) error {
	defer p.Abandon()
	return p.serve(ctx, started)
}

// Abandon is Close for a pipeline that may have been restored, and so have a store to close.
func (p *Pipeline) Abandon() {
	if p.release != nil {
		p.release()
	}
	p.Close()
}

func (p *Pipeline) open(replay func(uint64, *store.DeadLetter) bool) (err error) {
	if p.Live() != nil {
		return errors.New("it has been run already; load it again")
	}
	p.backend = p.Backend()
	if p.storage, err = p.backend.Open(p); err != nil {
		return err
	}
	closeStore := func() {
		if !p.storage.Borrowed {
			p.storage.Store.Close()
		}
	}
	var live *Live
	cfg, err := p.runnerConfig()
	if cfg.Replay = replay; err == nil {
		live, err = p.restore(cfg)
	}
	if err != nil {
		closeStore()
		return err
	}
	p.release = sync.OnceFunc(func() {
		p.Live().close()
		closeStore()
	})
	p.live.Store(live)
	close(p.restored)
	return nil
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
