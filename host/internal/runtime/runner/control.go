package runner

import (
	"context"
	"errors"
	"fmt"

	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/runtime/engine"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// The methods in this file steer a running pipeline from any goroutine. Actors are
// given by their place in Pipeline.Actors.

// ErrStopped says that the pipeline takes no more batches.
var ErrStopped = errors.New("the pipeline has stopped")

// between runs f between two batches. If it fails, f has not run.
func (r *Runner) between(ctx context.Context, f func()) error {
	ran := make(chan error, 1)
	call := func() {
		if chans.Closed(r.loopDone) {
			ran <- ErrStopped
			return
		}
		f()
		ran <- nil
	}
	select {
	case r.calls <- call:
		return <-ran
	case <-r.loopDone:
		return ErrStopped
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Commit returns once all that the engine has done is stored.
func (r *Runner) Commit(ctx context.Context) error {
	stored := make(chan struct{})
	err := r.between(ctx, func() {
		r.pending.store()
		r.pending.acks = append(r.pending.acks, func() { close(stored) })
	})
	if err != nil {
		return err
	}
	select {
	case <-stored:
		return nil
	case <-r.loopDone:
		if chans.Closed(stored) {
			return nil
		}
		return ErrStopped
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *pending) store(changes ...store.Change) {
	p.extra, p.mustWrite, p.urgent = append(p.extra, changes...), true, true
}

// SetPaused stops or resumes the engine. While it is paused, what it has done is still committed and delivered.
func (r *Runner) SetPaused(ctx context.Context, paused bool) error {
	return r.between(ctx, func() {
		r.paused = paused
		r.pauseSet.Store(true)
	})
}

// Save adds changes to the next commit. Only the engine's goroutine may call it.
type Save func(...store.Change)

// Steer runs f between two batches. If it fails, f has not run.
func (r *Runner) Steer(ctx context.Context, f func(*engine.Engine, Save)) error {
	return r.between(ctx, func() { f(r.engine, r.pending.store) })
}

// KeyEntries is engine.KeyEntries.
func (r *Runner) KeyEntries(ctx context.Context, actor int, key []byte, limit int) (entries []store.Change, err error) {
	if stopped := r.between(ctx, func() { entries, err = r.engine.KeyEntries(actor, key, limit) }); stopped != nil {
		return nil, stopped
	}
	return entries, err
}

// ErrNoNode says that the pipeline has no node of that name.
var ErrNoNode = errors.New("there is no such node")

// Tap runs a tap until ctx ends, which is no error, or the pipeline does. It calls started first.
func (r *Runner) Tap(ctx context.Context, tap *engine.Tap, started func()) error {
	found := false
	if err := r.between(ctx, func() { found = r.engine.AddTap(tap) }); err != nil {
		return err
	}
	if !found {
		return ErrNoNode
	}
	started()
	select {
	case <-ctx.Done():
	case <-r.loopDone:
	}
	return r.between(context.WithoutCancel(ctx), func() { r.engine.RemoveTap(tap) })
}

// renewer returns an input's Resume.Renew.
func (r *Runner) renewer(node string) func(context.Context) (string, error) {
	if r.cfg.Renew == nil || !r.cfg.Resume.Durable {
		return nil
	}
	return func(ctx context.Context) (storeID string, err error) {
		err = r.between(ctx, func() {
			var change store.Change
			storeID, change = r.cfg.Renew(node)
			r.pending.store(change)
		})
		if err == nil {
			err = r.Commit(ctx)
		}
		if err != nil {
			return "", fmt.Errorf("storing a new identity: %w", err)
		}
		return storeID, nil
	}
}
