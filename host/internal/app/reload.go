package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/runtime/engine"
	"github.com/brume-edge/brume/host/internal/runtime/runner"
)

// A reloaded pipeline waits to see whether it works: a moment for an input that cannot
// listen, which says so only once it has started, and longer for outputs that are still opening.
const (
	inputWait  = 100 * time.Millisecond
	outputWait = time.Second
)

// Totals add up the counts of several runs.
type Totals struct {
	Elapsed           time.Duration
	In, Out, SetAside int64
	// Lost counts the records that were dropped or that a receiver lost, and Cut the results that actors cut short or
	// missed.
	Lost, Cut int64
}

// Plus returns the totals with one more run.
func (t Totals) Plus(s runner.Status) Totals {
	t.Elapsed, t.SetAside, t.Lost = t.Elapsed+s.Elapsed, t.SetAside+s.SetAside, t.Lost+s.DroppedLetters
	for _, in := range s.Inputs {
		t.In += in.In
	}
	for _, a := range s.Actors {
		t.Cut += a.Cut
	}
	for _, out := range s.Outputs {
		t.Out, t.Lost = t.Out+out.Sent, t.Lost+out.Dropped+out.Lost
	}
	return t
}

// A reload asks serve to go on with another version of the pipeline.
type reload struct {
	next *Pipeline
	done chan error
}

// Reload reads the pipeline's file and modules again, and goes on with them from the same
// store. If they are wrong or don't start, the error is a Refusal and the old ones run on.
func (p *Pipeline) Reload(ctx context.Context) error {
	p.reloading.Lock()
	defer p.reloading.Unlock()
	live := p.Live()
	if live == nil || live.Ended() {
		return runner.ErrStopped
	}
	p.app.forgetBuilds()
	next, err := p.reread(ctx)
	if err != nil {
		return &SteerError{Cause: err}
	}
	if err = live.lock(ctx); err == nil {
		defer live.unlock()
		err = live.Commit(ctx)
	}
	if err != nil {
		next.Close()
		return err
	}
	if err = live.accepts(next); err == nil {
		err = live.sharedAccepts(ctx, next)
	}
	if err != nil {
		next.Close()
		return &SteerError{Cause: err}
	}
	request := reload{next, make(chan error, 1)}
	select {
	case p.reloads <- request:
		return <-request.done
	case <-live.ended:
		next.Close()
		return runner.ErrStopped
	}
}

// accepts checks, while the pipeline still runs, that next can take its place.
func (l *Live) accepts(next *Pipeline) error {
	old, spec := l.Spec, next.Spec
	refuse := func(what string, path ...string) error {
		return pipeline.Problems{spec.Problem(path, "%s; restart Brume for this change", what)}
	}
	switch {
	case spec.Name != old.Name:
		return refuse("a running pipeline keeps its name", "name")
	case spec.State.Dir != old.State.Dir || spec.State.Store != old.State.Store ||
		!l.base.Resume.Durable && !next.inMemory():
		return refuse("a running pipeline keeps its store", "state")
	case slices.ContainsFunc(old.Inputs, func(in *pipeline.Input) bool { return in.Component.Name == "stdin" }):
		return refuse("standard input cannot be handed over without losing what has been read ahead")
	}
	stored, err := next.readStored(l.Store, slog.New(slog.DiscardHandler))
	if err == nil {
		stored.closeSwapped()
	}
	return err
}

// serve runs the pipeline, through all of its reloads, until it ends. It calls started, if that is not nil, once the
// inputs have.
func (p *Pipeline) serve(ctx context.Context, started func()) error {
	if p.Live().launch(ctx) && started != nil {
		started()
	}
	p.Live().unlock()
	for {
		live := p.Live()
		select {
		case <-live.ended:
			return live.err
		case request := <-p.reloads:
			refused, err := p.replace(ctx, live, request.next)
			if request.done <- errors.Join(refused, err); err != nil {
				return err
			}
		case request := <-p.halts:
			gone, err := p.halt(ctx, live, request.handOver)
			if request.done <- err; gone || err != nil {
				return err
			}
		}
	}
}

// replace stops one version and starts the next. If that doesn't start, it starts the old one again.
func (p *Pipeline) replace(ctx context.Context, old *Live, next *Pipeline) (refused, err error) {
	paused := old.Status().Paused
	old.stop()
	if <-old.ended; old.err != nil {
		next.Close()
		return nil, old.err
	}
	try := func(version *Pipeline) error {
		base := old.base
		base.Paused = true
		live, err := version.restoreHasty(base)
		if err != nil {
			return err
		}
		defer live.unlock()
		live.Earlier = old.Earlier.Plus(old.Status())
		if p.live.Store(live); live.launch(ctx) && live.takeOver(ctx, paused) {
			return nil
		}
		if <-live.ended; live.err != nil {
			live.close()
		}
		return live.err
	}
	defer old.close()
	if refused = try(next); refused == nil {
		p.log.Info("reloaded " + p.Spec.File)
		return nil, nil
	}
	next.Close()
	// The new version has run no record, so the manifest may forget it.
	again, err := old.loaded.again()
	if err = cmp.Or(err, old.manifest.Save(old.base.Store)); err == nil {
		err = try(again)
	}
	if err != nil {
		return fmt.Errorf("the new version did not start: %w",
			refused), fmt.Errorf("after a failed reload, the old version did not start again: %w", err)
	}
	return &SteerError{Cause: fmt.Errorf("the new version did not start, so the old one runs on: %w", refused)}, nil
}

// takeOver lets a version that was started paused go on, once its inputs and outputs have
// tried to open: until then it can fail and leave no trace. It is false if the pipeline has stopped.
func (l *Live) takeOver(ctx context.Context, paused bool) bool {
	opening := func(out runner.OutputStatus) bool { return !out.Connected && out.Trouble == "" }
	time.Sleep(inputWait)
	for limit := time.Now().Add(outputWait); l.Running() && time.Now().Before(limit) &&
		slices.ContainsFunc(l.Status().Outputs, opening); {
		time.Sleep(inputWait / 10)
	}
	if l.SetPaused(ctx, paused) != nil {
		return false
	}
	// If it has stopped, the next start tries again.
	_ = l.Steer(ctx, func(_ *engine.Engine, save runner.Save) { l.dropStale(save) })
	return true
}

// Replaced reports whether a reload has put another version in the place of live. It waits for one that is under way.
func (p *Pipeline) Replaced(live *Live) bool {
	p.reloading.Lock()
	defer p.reloading.Unlock()
	return p.Live() != live
}
