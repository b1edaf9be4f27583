package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/brume-edge/brume/host/internal/app/admin"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/runtime/engine"
	"github.com/brume-edge/brume/host/internal/runtime/runner"
	"github.com/brume-edge/brume/host/internal/state/store"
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
func (p *Pipeline) Reload(ctx context.Context) error { return p.ReloadEditing(ctx, admin.Edits{}) }

// ReloadEditing is Reload that edits the store between the two versions.
func (p *Pipeline) ReloadEditing(ctx context.Context, edits admin.Edits) error {
	if p.Supervisor == nil {
		return p.reload(ctx, p.reread, edits)
	}
	err := p.Supervisor(ctx, func(ctx context.Context, load Loader) error {
		defer func() { edits = admin.Edits{} }() // They are not meant for a version that it goes back to.
		return p.reload(ctx, load, edits)
	})
	if err == nil && !edits.Empty() {
		return conflict("nothing was reloaded, so the state is as it was")
	}
	return err
}

// ReloadWith is Reload for the version that load returns.
func (p *Pipeline) ReloadWith(ctx context.Context, load Loader) error {
	return p.reload(ctx, load, admin.Edits{})
}

// CheckReload returns the error with which ReloadEditing would be refused, and changes nothing.
func (p *Pipeline) CheckReload(ctx context.Context, edits admin.Edits) error {
	if p.Supervisor != nil || p.Spec.Pack != nil && p.Spec.Executable == "" {
		return conflict("the pipeline has come from a registry, a mesh or another host, so there is no file to read " +
			"again; to check one against the state, run `brume check --state` on this host")
	}
	return p.withNext(ctx, p.reread, edits, func(_ *Live, next *Pipeline) error {
		next.Close()
		return nil
	})
}

func (p *Pipeline) reload(ctx context.Context, load Loader, edits admin.Edits) error {
	return p.withNext(ctx, load, edits, func(live *Live, next *Pipeline) error {
		taken, err := p.ask(live, func(ctx context.Context) (error, error) { return p.replace(ctx, live, next, edits) })
		if !taken {
			next.Close()
		}
		return err
	})
}

// withNext loads and checks the next version, and gives it to use while no other change can be made.
func (p *Pipeline) withNext(
	ctx context.Context, load Loader, edits admin.Edits, use func(live *Live, next *Pipeline) error,
) error {
	p.reloading.Lock()
	defer p.reloading.Unlock()
	live := p.Live()
	if live == nil || live.Ended() {
		return runner.ErrStopped
	}
	noEdits := p.backend.Allows(Edit)
	if noEdits != nil && !edits.Empty() {
		return conflict("%w", noEdits)
	}
	p.app.forgetBuilds()
	next, err := load(ctx)
	if err != nil {
		return &SteerError{Cause: err}
	}
	next.editsByAPI = noEdits == nil && p.app.URL != ""
	if err = live.lock(ctx); err == nil {
		defer live.unlock()
		err = live.Commit(ctx)
	}
	if err != nil {
		next.Close()
		return err
	}
	if err = live.checkNext(next, edits); err == nil {
		err = live.Accepts(ctx, next)
	}
	if err != nil {
		next.Close()
		return &SteerError{Cause: err}
	}
	return use(live, next)
}

// checkNext checks, while the pipeline still runs, that next can take its place.
func (l *Live) checkNext(next *Pipeline, edits admin.Edits) error {
	old, spec := l.Spec, next.Spec
	refuse := func(what string, path ...string) error {
		return pipeline.Problems{spec.Problem(path, "%s; restart Brume for this change", what)}
	}
	switch {
	case spec.Name != old.Name:
		return refuse("a running pipeline keeps its name", "name")
	case spec.State.Dir != old.State.Dir || spec.State.Store != old.State.Store ||
		!l.base.Resume.Durable && !next.InMemory():
		return refuse("a running pipeline keeps its store", "state")
	case slices.ContainsFunc(old.Inputs, next.readsStdin):
		return refuse("standard input cannot be handed over without losing what has been read ahead")
	}
	edited, err := next.preview(l.Store, edits)
	if err != nil || next.Transition.Mends {
		return err
	}
	err = next.fits(edited)
	if u, ok := errors.AsType[*Undecided](err); ok && next.editsByAPI && (len(u.Decisions) > 1 || !edits.Empty()) {
		return fmt.Errorf("%w\nnothing has changed; one reload must settle every node, "+
			"so give all of your choices to `brume ctl reload` as --keep, --drop and --rename OLD=NEW", err)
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
func (p *Pipeline) replace(ctx context.Context, old *Live, next *Pipeline, edits admin.Edits) (refused, err error) {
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
	if !edits.Empty() {
		refused = next.prepareEarly(old.base)
	}
	edited := admin.NewEditor(old.base.Store, old.manifest)
	defer edited.Close()
	if refused == nil {
		refused = edited.Apply(edits)
	}
	if refused == nil {
		refused = try(next)
	}
	if refused == nil {
		p.logReload(edits)
		return nil, nil
	}
	next.Close()
	// The new version has run no record, so the old state and manifest can be put back.
	again, err := old.loaded.again()
	if err = cmp.Or(edited.Revert(), err); err == nil {
		err = try(again)
	}
	if err != nil {
		refused = fmt.Errorf("the new version did not start: %w", refused)
		return refused, fmt.Errorf("after a failed reload, the old version did not start again: %w", err)
	}
	return &SteerError{Cause: fmt.Errorf("the new version did not start, so the old one runs on: %w", refused)}, nil
}

// prepareEarly lets the version's Transition see the store before it is edited.
func (p *Pipeline) prepareEarly(base runner.Config) error {
	letters, err := p.Transition.prepare(base)
	p.Transition.Prepare = func(store.Store, bool) (*runner.Letters, error) { return letters, nil }
	return err
}

func (p *Pipeline) logReload(edits admin.Edits) {
	for _, name := range edits.Drop {
		p.log.Info("dropped its stored data", "node", name)
	}
	for _, r := range edits.Rename {
		p.log.Info("took over the stored data of "+r.From, "node", r.To)
	}
	for _, name := range edits.Keep {
		p.log.Info("kept its state as it is", "node", name)
	}
	p.log.Info("reloaded " + p.Spec.File)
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
