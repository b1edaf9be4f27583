package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/brume-edge/brume/host/internal/pipeline"
	"github.com/brume-edge/brume/host/internal/runner"
)

// Totals add up the counts of several runs.
type Totals struct {
	Elapsed           time.Duration
	In, Out, SetAside int64
}

// Plus returns the totals with one more run.
func (t Totals) Plus(s runner.Status) Totals {
	t.Elapsed, t.SetAside = t.Elapsed+s.Elapsed, t.SetAside+s.SetAside
	for _, in := range s.Inputs {
		t.In += in.In
	}
	for _, out := range s.Outputs {
		t.Out += out.Sent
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
	if live == nil || !live.Running() {
		return runner.ErrStopped
	}
	p.app.forgetBuilds()
	next, err := p.app.Load(ctx, cmp.Or(p.Spec.Executable, p.Spec.File))
	if err == nil {
		if err = live.accepts(ctx, next); err != nil {
			next.Close()
		}
	}
	if err != nil {
		return &Refusal{Cause: err}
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
func (l *Live) accepts(ctx context.Context, next *Pipeline) error {
	old, spec := l.Spec, next.Spec
	refuse := func(what string, path ...string) error {
		return pipeline.Problems{spec.Problem(path, "%s; restart Brume for this change", what)}
	}
	switch {
	case spec.Name != old.Name:
		return refuse("a running pipeline keeps its name", "name")
	case spec.State.Dir != old.State.Dir || spec.State.Store != old.State.Store || !l.base.Resume.Durable && !next.inMemory():
		return refuse("a running pipeline keeps its store", "state")
	case slices.ContainsFunc(old.Inputs, func(in *pipeline.Input) bool { return in.Component.Name == "stdin" }):
		return refuse("standard input cannot be handed over without losing what has been read ahead")
	}
	if err := l.Commit(ctx); err != nil {
		return err
	}
	// A module that was swapped in stays unless its node has changed.
	code := slices.Clone(next.Actors)
	l.mu.Lock()
	for i, node := range spec.Actors {
		if j := slices.IndexFunc(old.Actors, func(a *pipeline.Actor) bool { return a.Name == node.Name }); j >= 0 && l.override[j].Node == nodeDigest(node, next.digests[i]) {
			code[i] = l.code[j]
		}
	}
	l.mu.Unlock()
	_, err := l.checkStore(spec, code)
	return err
}

// serve runs the pipeline, through all of its reloads, until it ends.
func (p *Pipeline) serve(ctx context.Context) error {
	p.Live().launch(ctx)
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
		base.Paused = paused
		live, err := restore(version, base)
		if err != nil {
			return err
		}
		live.Earlier = old.Earlier.Plus(old.Status())
		if p.live.Store(live); !live.launch(ctx) {
			return live.err
		}
		return nil
	}
	if refused = try(next); refused == nil {
		old.close()
		p.log.Info("reloaded " + p.Spec.File)
		return nil, nil
	}
	next.Close()
	again, err := old.loaded.again()
	if err == nil {
		err = try(again)
	}
	return &Refusal{Cause: fmt.Errorf("the new version did not start, so the old one runs on: %w", refused)}, err
}
