package app

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/brume-edge/brume/host/internal/config/pack"
	"github.com/brume-edge/brume/host/internal/runtime/runner"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// A Handover is a running pipeline that another host is about to take over. It is not reloaded until Close.
type Handover struct {
	StoreID string
	// Pack has the pipeline's file and modules, as they were loaded.
	Pack *pack.Pack

	p    *Pipeline
	live *Live
}

// BeginHandover checks that the pipeline can move.
func (p *Pipeline) BeginHandover() (_ *Handover, err error) {
	if !p.reloading.TryLock() {
		return nil, conflict("it is being moved or reloaded already; wait for that")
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
	if err := p.backend.Allows(Migrate); err != nil {
		return nil, &SteerError{Cause: err}
	}
	if live.Status().Paused {
		return nil, refusal("it is paused, and would not be on the other host; resume it first")
	}
	packed, err := live.loaded.packLoaded()
	if err != nil {
		return nil, &SteerError{Cause: err}
	}
	live.mu.Lock()
	defer live.mu.Unlock()
	return &Handover{StoreID: live.manifest.ID, Pack: packed, p: p, live: live}, nil
}

// packLoaded packs the pipeline as it was loaded. It fails if a module's file has changed since.
func (p *Pipeline) packLoaded() (*pack.Pack, error) {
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
func (h *Handover) Flush(ctx context.Context) error { return h.live.Commit(ctx) }

// Close lets the pipeline be reloaded again.
func (h *Handover) Close() { h.p.reloading.Unlock() }

// Halt stops the pipeline, with all that it has read committed and acknowledged, and calls release. If that says that
// the pipeline has gone, it calls announce, and the pipeline ends and its store is closed. Otherwise it starts again.
func (h *Handover) Halt(
	ctx context.Context, deadline runner.DrainDeadline, release func() (gone bool), announce func(),
) error {
	p, old := h.p, h.live
	if err := old.lock(ctx); err != nil {
		return err
	}
	defer old.unlock()
	_, err := p.ask(old, func(ctx context.Context) (_, err error) {
		paused := old.Status().Paused
		old.stop(deadline.FromNow())
		if <-old.ended; old.err != nil {
			return nil, old.err
		}
		if !release() {
			return nil, p.restart(ctx, old, paused)
		}
		p.gone.Store(true)
		announce()
		p.release()
		return nil, nil
	})
	return err
}

// restart runs a version that has stopped once more.
func (p *Pipeline) restart(ctx context.Context, old *Live, paused bool) error {
	defer old.close()
	again, err := old.loaded.again()
	if err != nil {
		return err
	}
	live, err := old.restoreNext(again, paused)
	if err != nil {
		return fmt.Errorf("after a failed migration, it did not start again: %w", err)
	}
	defer live.unlock()
	p.live.Store(live)
	live.launch(ctx)
	return nil
}

// Rehearse checks that the pipeline fits a store, and compiles the modules that were swapped into it. The host that
// takes a pipeline over calls it before the pause, to keep that short.
func (p *Pipeline) Rehearse(s store.Reader) error {
	stored, err := p.readStored(s, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	stored.closeSwapped()
	p.rehearsed = stored
	return nil
}

// Gone reports whether the pipeline has ended by moving to another host.
func (p *Pipeline) Gone() bool { return p.gone.Load() }
