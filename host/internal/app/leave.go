package app

import (
	"context"
	"errors"
	"fmt"

	"github.com/brume-edge/brume/host/internal/cluster/migrate/mirror"
	"github.com/brume-edge/brume/host/internal/cluster/migrate/ownership"
	"github.com/brume-edge/brume/host/internal/config/pack"
	"github.com/brume-edge/brume/host/internal/runtime/runner"
)

// LocalDir returns the folder of the pipeline's store, or "" unless all of its state is in one.
func (p *Pipeline) LocalDir() string {
	if p.Spec.State.InKafka() || p.inMemory() {
		return ""
	}
	dir, _ := p.app.StoreDir(p.Spec) // Starting reports that there is none.
	return dir
}

// claim checks that a local store, which is open and so locked, is this host's to run, and lets it be copied.
func (p *Pipeline) claim(cfg *runner.Config) error {
	dir := p.LocalDir()
	if dir == "" {
		return nil
	}
	cfg.Store = &mirror.Source{Store: cfg.Store}
	return ownership.Check(dir)
}

// A Leaving is a running pipeline that is being copied to another host. It is not reloaded until Close.
type Leaving struct {
	*mirror.Source
	// Dir holds its store.
	Dir, StoreID string
	Pack         *pack.Pack

	p *Pipeline
}

// Leave checks that the pipeline can move, and begins a copy of its store.
func (p *Pipeline) Leave() (_ *Leaving, err error) {
	if !p.reloading.TryLock() {
		return nil, &SteerError{Cause: errors.New("it is being moved or reloaded already; wait for that"), Pinned: true}
	}
	defer func() {
		if err != nil {
			p.reloading.Unlock()
		}
	}()
	live := p.Live()
	if live == nil || live.Ended() {
		return nil, runner.ErrStopped
	}
	source, movable := live.base.Store.(*mirror.Source)
	switch {
	case live.Spec.State.InKafka():
		err = errors.New("its state is in Kafka, so there is nothing to move; " +
			"start the same pipeline on the other host, and then stop this one")
	case !live.base.Resume.Durable:
		err = errors.New("its state is in memory; start it with --state to keep that on disk, from where it can move")
	case !movable:
		err = errors.New("the site's mesh decides where it runs")
	case live.Status().Paused:
		err = errors.New("it is paused, and would not be on the other host; resume it first")
	}
	l := &Leaving{Source: source, Dir: live.ScratchDir(), p: p}
	if err == nil {
		l.Pack, err = live.loaded.running()
	}
	if err != nil {
		return nil, &SteerError{Cause: err}
	}
	live.mu.Lock()
	l.StoreID = live.manifest.ID
	live.mu.Unlock()
	source.Begin()
	return l, nil
}

// running gathers the files of a loaded pipeline, whatever has become of its own since.
func (p *Pipeline) running() (*pack.Pack, error) {
	if p.Spec.Pack != nil {
		return p.Spec.Pack, nil
	}
	if err := p.Spec.Unpackable().Err(); err != nil {
		return nil, err
	}
	packed, err := p.app.gather(p.Spec)
	if err != nil {
		return nil, err
	}
	for i, node := range p.Spec.Actors {
		digest := ""
		if wasm := packed.Files[node.ModuleOption()]; wasm != nil {
			digest = digestOf(wasm)
		}
		if digest != p.digests[i] {
			return nil, fmt.Errorf("the module of actor %s has changed since it was loaded; "+
				"reload the pipeline, or put the old one back", node.Name)
		}
	}
	return packed, nil
}

// Flush returns once all that the pipeline has done so far is in its store.
func (l *Leaving) Flush(ctx context.Context) error { return l.p.Live().Commit(ctx) }

// Close ends the copy.
func (l *Leaving) Close() {
	l.End()
	l.p.reloading.Unlock()
}

// A halt asks serve to stop the pipeline for a hand-over.
type halt struct {
	handOver func() (gone bool)
	done     chan error
}

// Halt stops the pipeline, with all that it has read committed and acknowledged, and calls handOver.
// If that says that it has gone, the pipeline ends and its store is closed. Otherwise it goes on.
func (l *Leaving) Halt(ctx context.Context, handOver func() (gone bool)) error {
	live := l.p.Live()
	if err := live.lock(ctx); err != nil {
		return err
	}
	defer live.unlock()
	request := halt{handOver, make(chan error, 1)}
	select {
	case l.p.halts <- request:
		return <-request.done
	case <-live.ended:
		return runner.ErrStopped
	}
}

// halt serves Halt.
func (p *Pipeline) halt(ctx context.Context, old *Live, handOver func() bool) (gone bool, err error) {
	paused := old.Status().Paused
	old.loaded.haste.begin()
	old.stop()
	if <-old.ended; old.err != nil {
		return false, old.err
	}
	if handOver() {
		p.gone.Store(true)
		p.release()
		return true, nil
	}
	defer old.close()
	again, err := old.loaded.again()
	if err != nil {
		return false, err
	}
	base := old.base
	base.Paused = paused
	live, err := again.restoreHasty(base)
	if err != nil {
		return false, fmt.Errorf("after a failed migration, it did not start again: %w", err)
	}
	defer live.unlock()
	live.Earlier = old.Earlier.Plus(old.Status())
	p.live.Store(live)
	live.launch(ctx)
	return false, nil
}

// Gone reports whether the pipeline has ended by moving to another host.
func (p *Pipeline) Gone() bool { return p.gone.Load() }
