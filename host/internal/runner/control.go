package runner

import (
	"context"
	"errors"
	"time"

	"github.com/brume-edge/brume/host/internal/abi"
	"github.com/brume-edge/brume/host/internal/engine"
	"github.com/brume-edge/brume/host/internal/store"
)

// The methods in this file steer a running pipeline from any goroutine. Actors are
// given by their place in Pipeline.Actors.

// ErrStopped says that the pipeline takes no more batches.
var ErrStopped = errors.New("the pipeline has stopped")

// between runs f between two batches. If it fails, f has not run.
func (r *Runner) between(ctx context.Context, f func()) error {
	ran := make(chan error, 1)
	call := func() {
		if isClosed(r.loopDone) {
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

// Commit returns once all that the engine has done is stored, together with the changes.
func (r *Runner) Commit(ctx context.Context, changes ...store.Change) error {
	stored := make(chan struct{})
	err := r.between(ctx, func() {
		r.pending.store(changes)
		r.pending.acks = append(r.pending.acks, func() { close(stored) })
	})
	if err != nil {
		return err
	}
	select {
	case <-stored:
		return nil
	case <-r.loopDone:
		if isClosed(stored) {
			return nil
		}
		return ErrStopped
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *pending) store(changes []store.Change) {
	p.extra, p.mustWrite, p.urgent = append(p.extra, changes...), true, true
}

// SetPaused stops or resumes the engine. While it is paused, what it has done is still committed and delivered.
func (r *Runner) SetPaused(ctx context.Context, paused bool) error {
	return r.between(ctx, func() { r.paused = paused })
}

// Rescale gives an actor n instances, and returns how long that held up the pipeline.
// It takes over the spare instances, which are of the actor's current code.
func (r *Runner) Rescale(ctx context.Context, actor, n int, spare []abi.Instance) (pause time.Duration, err error) {
	err = r.between(ctx, func() {
		began := time.Now()
		r.engine.Rescale(actor, n, spare)
		pause = time.Since(began)
	})
	return pause, err
}

// Swap is engine.Swap. The changes that verdict returns are stored in one commit with the
// first work of the new code. It runs on the engine's goroutine, so it must not call the Runner.
func (r *Runner) Swap(ctx context.Context, actor int, code abi.Actor, instances []abi.Instance, verdict func(error) []store.Change) error {
	return r.between(ctx, func() {
		r.engine.Swap(actor, &engine.Replacement{Actor: code, Instances: instances, Verdict: func(err error) {
			if changes := verdict(err); len(changes) > 0 {
				r.pending.store(changes)
			}
		}})
	})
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
