package fleet

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// maxStarts is how often the process may die over one release. The first times may have been power cuts.
const maxStarts = 3

// resume starts what the record says, with no network.
func (f *Follower) resume(ctx context.Context) {
	starts := f.record.Starts
	crashes := fmt.Errorf("the process has died %d times, perhaps for lack of memory", starts)
	switch r := f.record.attempted(preparing); {
	case starts >= maxStarts && r != nil:
		f.reject(r, failed, fmt.Errorf("while it was prepared, %w", crashes))
	case starts >= maxStarts && f.record.trial() != nil:
		f.leave(failed, fmt.Errorf("while it was on trial, %w", crashes))
	case starts == 0 && f.record.attempted(refused) != nil:
		// It has never run, and since then a variable may have been set, or a node's state dropped.
		_ = f.take(ctx, f.record.attempted(refused), nil) // The record has the outcome.
	}
	switch {
	case f.record.current() == nil:
		f.log.Info("waiting for a first release from " + f.source.String())
	case f.running == nil:
		if f.record.trial() != nil && f.record.attempted(preparing) == nil {
			f.record.Starts++
			f.save()
		}
		f.startCurrent(ctx)
	}
}

func (f *Follower) noteCleanStop() {
	if f.record.Starts != 0 {
		f.record.Starts = 0
		f.save()
	}
}

// loadCurrent loads the release that the record says is to run.
func (f *Follower) loadCurrent(ctx context.Context) (*app.Pipeline, error) {
	p, err := f.load(ctx, f.record.current())
	if err == nil && f.record.Return != nil {
		p.Transition = f.returning(p)
	}
	return p, err
}

func (f *Follower) startCurrent(ctx context.Context) {
	f.restart = nil
	p, err := f.loadCurrent(ctx)
	if err == nil && ends(p) && !f.tag.tried { // It might end before the tag's newer one had come.
		p.Close()
		return
	}
	if err == nil {
		err = f.launch(ctx, p)
	}
	if err == nil {
		f.log.Info(fmt.Sprintf("running release %s of %s", f.record.current(), f.source))
	} else if ctx.Err() == nil {
		f.settleEnd(ctx, err)
	}
}

// launch starts a pipeline while none runs. It closes one that cannot be restored.
func (f *Follower) launch(ctx context.Context, p *app.Pipeline) error {
	if err := p.Restore(); err != nil {
		p.Close()
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	r := &running{p, stop, make(chan error, 1)}
	f.running, f.stopped, f.restart, f.endless = r, nil, nil, f.endless || !ends(p)
	if f.last.Store(p); f.viewer != nil {
		f.viewer.Add(p)
	}
	go func() { r.ended <- p.Serve(ctx, nil) }()
	return nil
}

// halt stops the pipeline, if one runs.
func (f *Follower) halt() error {
	if f.running == nil {
		return nil
	}
	defer f.forget()
	f.running.stop()
	return <-f.running.ended
}

// forget is for a pipeline that has ended.
func (f *Follower) forget() {
	if f.running.stop(); f.viewer != nil {
		f.viewer.Remove(f.running.Pipeline)
	}
	f.running, f.judge = nil, nil
}

// settleEnd decides what follows when the current release has ended or has not started. It is true if the work is done.
func (f *Follower) settleEnd(ctx context.Context, err error) (finished bool) {
	tried := f.record.trial() != nil
	if err == nil && tried && f.endless {
		err = errors.New("its inputs have ended")
	}
	switch incomplete := len(f.folder.lacks(f.record.current())) > 0; {
	case err == nil:
		if tried {
			f.pass()
		}
		return true
	case tried && !errors.Is(err, store.ErrInUse):
		o := failed
		if incomplete { // The disk is to blame, so it is downloaded and tried again.
			o = preparing
		}
		f.leave(o, err)
		f.startCurrent(ctx)
		return false
	case incomplete:
		chans.Nudge(f.lookNow)
	}
	if f.stopped == nil || f.stopped.Error() != err.Error() {
		f.log.Error(fmt.Sprintf("release %s does not run, and will be started again", f.record.current()), "error", err)
	}
	f.stopped, f.restart = err, time.After(f.restarts.NextBackOff())
	return false
}
