package fleet

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/cluster/fleet/release"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/runtime/runner"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// A reloader puts the version that it loads in the place of the one that runs.
type reloader = func(context.Context, app.Loader) error

// A hindrance keeps a release from taking over for now, and is no fault of that release.
type hindrance struct{ error }

// take prepares a downloaded release and lets it take over, by way of reload if that is not nil. The record has the
// outcome, which stays "preparing" if it is worth another try.
func (f *Follower) take(ctx context.Context, r *release.Release, reload reloader) error {
	if !r.Is(f.record.attempted(preparing)) {
		f.record.Starts = 0
	}
	if f.record.Attempt == nil || !r.Is(f.record.Attempt.Release) {
		f.record.Tag = f.source.Tag
	}
	f.record.Attempt = &attempt{Release: r, At: time.Now().UTC(), Outcome: preparing}
	f.record.Starts++
	f.publish()

	before := f.record
	err := f.folder.writeRecord(f.record)
	if err == nil {
		err = f.takeOver(ctx, r, reload)
	} else {
		err = hindrance{err}
	}
	entered := r.Is(f.record.current())
	if err == nil {
		f.announce(r)
		return nil
	}

	o := refused
	if entered && !errors.As(err, new(pipeline.Problems)) {
		o = failed
	}
	switch stopped := f.running == nil || f.running.Live().Ended(); {
	case entered && stopped && o == failed && len(f.record.Held) == 1:
		f.settleEnd(ctx, err) // There is nothing else to run.
	case entered && stopped && o == failed && ctx.Err() == nil:
		_ = f.halt() // Its error is the one at hand.
		f.leave(o, err)
		f.startCurrent(ctx)
	case entered && stopped && o == failed: // The gateway is stopping, and goes on with the trial when it starts.
	case ctx.Err() != nil || errors.As(err, new(hindrance)) || errors.Is(err, store.ErrInUse) ||
		errors.Is(err, runner.ErrStopped) || len(f.folder.lacks(r)) > 0:
		f.record = before
		f.noteCleanStop()
	default:
		f.record = before
		f.reject(r, o, err)
	}
	return err
}

func (f *Follower) takeOver(ctx context.Context, r *release.Release, reload reloader) error {
	p, err := f.loadNext(ctx, r)
	if err != nil {
		return err
	}
	var terms *trial
	if f.running != nil {
		terms = newTrial(f.history.recent(f.running.Live()), p.Spec, f.record.trial(), f.opts.Trial)
	} else if f.record.current() != nil {
		terms = new(trial)
	}
	p.Transition.Prepare = func(s store.Store, durable bool) (*runner.Letters, error) {
		if err := f.enter(held{Release: r, Trial: terms}, p, s, durable); err != nil {
			return nil, hindrance{err}
		}
		return nil, nil
	}
	if f.running == nil {
		return f.launch(ctx, p)
	}
	if reload == nil {
		reload = f.running.ReloadWith
	}
	return reloadTo(ctx, reload, p)
}

// reloadTo closes p unless reload has taken it.
func reloadTo(ctx context.Context, reload reloader, p *app.Pipeline) error {
	taken := false
	err := reload(ctx, func(context.Context) (*app.Pipeline, error) { taken = true; return p, nil })
	if !taken {
		p.Close()
	}
	return err
}

// enter makes a release the current one, at the moment when no version runs. It first notes all that a return needs.
func (f *Follower) enter(h held, p *app.Pipeline, s store.Store, durable bool) (err error) {
	next := f.record
	if h.Trial == nil {
		next.note(h.Release, good, nil)
		next.Starts = 0
	} else {
		next.note(h.Release, onTrial, nil)
		if h.Before, h.Trial.Letters, err = survey(s); err == nil && durable {
			err = writeSnapshot(f.folder.path(snapshotName(h.Release)), s, p)
		}
		if err != nil {
			return err
		}
	}
	next.push(h)
	if err := f.folder.writeRecord(next); err != nil {
		return err
	}
	f.record = next
	return nil
}

func (f *Follower) announce(r *release.Release) {
	message := fmt.Sprintf("running release %s of %s", r, f.source)
	if f.record.trial() != nil {
		message += fmt.Sprintf(", on trial for %s", f.opts.Trial)
	}
	if f.log.Info(message); f.tag.looked {
		f.folder.sweep(f.record, f.tag.incoming)
	}
}

// reject is for a release that has run no record.
func (f *Follower) reject(r *release.Release, o outcome, reason error) {
	f.record.note(r, o, reason)
	f.record.Starts = 0
	f.save()
	message := fmt.Sprintf("release %s is refused", r)
	if o == failed {
		message = fmt.Sprintf("release %s has failed", r)
	}
	if now := f.record.current(); now != nil {
		message += fmt.Sprintf(", so %s stays", now)
	}
	f.log.Error(message, "error", reason)
}

// Reload is what a reload of the pipeline does, even while none runs.
func (f *Follower) Reload(ctx context.Context) error { return f.supervise(ctx, nil) }

// supervise looks at the tag. It reloads the release that was refused, since the reload may bring a decision about
// state; or if that does not even load, the one that runs.
func (f *Follower) supervise(ctx context.Context, reload reloader) error {
	defer chans.Nudge(f.lookNow)
	return f.do(ctx, func(ctx context.Context) error {
		if r := f.record.attempted(refused); r != nil {
			if p, err := f.loadNext(ctx, r); err == nil {
				p.Close()
				return steerError(f.take(ctx, r, reload))
			}
		}
		if f.running == nil {
			return nil
		}
		if reload == nil {
			reload = f.running.ReloadWith
		}
		return reload(ctx, f.loadCurrent)
	})
}

func steerError(err error) error {
	if err == nil || errors.As(err, new(*app.SteerError)) {
		return err
	}
	return &app.SteerError{Cause: err}
}
