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

// A reloaded pipeline stays paused until it is seen to work. inputWait allows for an input that finds its port
// taken only after it has started, and outputWait for outputs that are still opening.
const (
	inputWait  = 100 * time.Millisecond
	outputWait = time.Second
)

// Totals add up the counts of several runs.
type Totals struct {
	Elapsed              time.Duration
	In, Out, DeadLetters int64
	// These are as in host.Stats.
	Lost, Cut int64
}

// Plus returns the totals with one more run.
func (t Totals) Plus(s runner.Status) Totals {
	t.Elapsed, t.DeadLetters, t.Lost = t.Elapsed+s.Elapsed, t.DeadLetters+s.DeadLetters, t.Lost+s.DroppedLetters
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

// A request has the goroutine that runs a pipeline stop the current version, and do something in its place.
type request struct {
	// do returns refused if the pipeline runs on as before, and err if it has stopped for good.
	do   func(context.Context) (refused, err error)
	done chan error
}

// ask returns a request's outcome, or false if the version has ended first. The caller has locked live.
func (p *Pipeline) ask(live *Live, do func(context.Context) (refused, err error)) (taken bool, _ error) {
	r := request{do, make(chan error, 1)}
	select {
	case p.requests <- r:
		return true, <-r.done
	case <-live.ended:
		return false, runner.ErrStopped
	}
}

// Reload reads the pipeline's file and modules again, and goes on with them from the same
// store. If they are wrong or don't start, the error is a *SteerError and the old ones run on.
func (p *Pipeline) Reload(ctx context.Context) error {
	if p.Supervisor != nil {
		return p.Supervisor(ctx, p.ReloadWith)
	}
	return p.ReloadWith(ctx, p.reread)
}

// ReloadWith is Reload for the version that load returns.
func (p *Pipeline) ReloadWith(ctx context.Context, load Loader) error {
	p.reloading.Lock()
	defer p.reloading.Unlock()
	live := p.Live()
	if live == nil || live.Ended() {
		return runner.ErrStopped
	}
	p.app.forgetBuilds()
	next, err := load(ctx)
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
	if err = live.checkNext(next); err == nil {
		err = live.Accepts(ctx, next)
	}
	if err != nil {
		next.Close()
		return &SteerError{Cause: err}
	}
	taken, err := p.ask(live, func(ctx context.Context) (error, error) { return p.replace(ctx, live, next) })
	if !taken {
		next.Close()
	}
	return err
}

// checkNext checks, while the pipeline still runs, that next can take its place.
func (l *Live) checkNext(next *Pipeline) error {
	old, spec := l.Spec, next.Spec
	refuse := func(what string, path ...string) error {
		return pipeline.Problems{spec.Problem(path, "%s; restart Brume for this change", what)}
	}
	readsStdin := func(in *pipeline.Input) bool { return next.app.Connectors.ReadsStdin(in.Component) }
	switch {
	case spec.Name != old.Name:
		return refuse("a running pipeline keeps its name", "name")
	case spec.State.Dir != old.State.Dir || spec.State.Store != old.State.Store ||
		!l.base.Resume.Durable && !next.InMemory():
		return refuse("a running pipeline keeps its store", "state")
	case slices.ContainsFunc(old.Inputs, readsStdin):
		return refuse("standard input cannot be handed over without losing what has been read ahead")
	case next.Transition.Mends:
		return nil
	}
	stored, err := next.readStored(l.Store, slog.New(slog.DiscardHandler))
	if err == nil {
		stored.closeSwapped()
	}
	return err
}

// serve runs the pipeline, through all of its reloads, until it ends. It calls started, if set, once the inputs have.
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
		case r := <-p.requests:
			refused, err := r.do(ctx)
			if r.done <- errors.Join(refused, err); err != nil {
				return err
			}
		}
	}
}

// replace stops one version and starts the next. If that doesn't start, it starts the old one again.
func (p *Pipeline) replace(ctx context.Context, old *Live, next *Pipeline) (refused, err error) {
	paused := old.Status().Paused
	old.stop(nil)
	if <-old.ended; old.err != nil {
		next.Close()
		return nil, old.err
	}
	try := func(version *Pipeline) error {
		live, err := old.restoreNext(version, true)
		if err != nil {
			return err
		}
		defer live.unlock()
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
	// The new version has run no record, so the old manifest can be put back.
	again, err := old.loaded.again()
	if err = cmp.Or(err, old.manifest.Save(old.base.Store)); err == nil {
		err = try(again)
	}
	if err != nil {
		refused = fmt.Errorf("the new version did not start: %w", refused)
		return refused, fmt.Errorf("after a failed reload, the old version did not start again: %w", err)
	}
	return &SteerError{Cause: fmt.Errorf("the new version did not start, so the old one runs on: %w", refused)}, nil
}

// takeOver lets a version that was started paused go on, once its inputs and outputs have
// tried to open: until then it can fail and leave no trace. It is false if the pipeline has stopped.
func (l *Live) takeOver(ctx context.Context, paused bool) bool {
	opening := func(out runner.OutputStatus) bool { return !out.Connected && out.LastError == "" }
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
