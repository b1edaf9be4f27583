package mesh

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/base/retry"
	"github.com/brume-edge/brume/host/internal/state/store"
)

const (
	// A member whose pipeline fails leaves it to the others for a while. These bound that backoff, in failure timeouts.
	minBackoff, maxBackoff = 4, 60
	// stopGrace is how long a stopping pipeline has for its last commits. Its outputs may take half of that.
	stopGrace = 5 * time.Second
)

// runAsOwner runs the pipeline whenever this member holds the lease, until ctx ends.
func (rm *replicaManager) runAsOwner(ctx context.Context) {
	var next *update
	defer func() { next.answer(errNotOwner) }()
	for ctx.Err() == nil && rm.healthy.Err() == nil {
		l := rm.beginLease()
		if l == nil {
			// A refused update must be dropped, or a later lease would store it over newer versions.
			next.answer(errNotOwner)
			next = nil
			select {
			case u := <-rm.updates:
				u.answer(errNotOwner)
			case <-rm.leasable:
			case <-ctx.Done():
			}
			continue
		}
		next = rm.runUntilUpdate(ctx, l, next)
		if err := l.ended(); err != nil {
			rm.log.Warn("stopped running the pipeline: " + err.Error())
		}
		rm.setActivity(Waiting)
		l.Close()
	}
}

// runUntilUpdate runs the stored version of the pipeline, or u if that is not nil. It returns when the lease or ctx
// ends, after a failure's backoff, or with the next update.
func (rm *replicaManager) runUntilUpdate(ctx context.Context, l *lease, u *update) (next *update) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(l.ctx, stop)()
	done := make(chan struct{})
	go func() {
		defer close(done)
		rm.runVersion(ctx, l, u)
	}()
	select {
	case offered := <-rm.updates:
		next = &offered
	case <-done:
	case <-ctx.Done():
	}
	stop()
	defer time.AfterFunc(stopGrace, func() { l.end(errStuck) }).Stop()
	<-done
	return next
}

// runVersion returns when ctx ends, or when the pipeline is to be started again.
func (rm *replicaManager) runVersion(ctx context.Context, l *lease, u *update) {
	stored, err := l.Get(packKey)
	packed := stored
	if u != nil {
		packed = u.packed
	} else if stored == nil {
		packed = rm.member.listedPack(rm.name)
	}
	if !bytes.Equal(packed, stored) {
		// A new version is stored with the first commit, when it is known to fit the state.
		l.pending = []store.Change{{Key: packKey, Value: packed}}
	}
	began, started := time.Now(), false
	if err == nil {
		err = rm.runPack(ctx, l, packed, func() {
			started = true
			u.answer(nil)
		})
	}
	switch {
	case ctx.Err() != nil || l.ended() != nil:
		u.answer(errNotOwner)
	case u != nil && !started:
		u.answer(fmt.Errorf("the old version runs on, since the new one did not start: %w", err))
	case err != nil:
		rm.backOff(ctx, err, time.Since(began))
	default:
		<-ctx.Done()
	}
}

// runPack runs a packed pipeline. It calls started once the state is restored and the pack is stored.
func (rm *replicaManager) runPack(ctx context.Context, l *lease, packed []byte, started func()) error {
	start := func(activity Activity) bool {
		if len(l.pending) > 0 && l.Commit(nil) != nil {
			return false
		}
		rm.setActivity(activity)
		started()
		return true
	}
	if bytes.Equal(packed, retired) {
		if start(Retired) {
			rm.log.Info("the pipeline is retired, and its state is kept")
		}
		return nil
	}
	p, err := rm.member.load(ctx, packed)
	if err != nil {
		return err
	}
	defer rm.member.addToMonitor(p)()
	err = p.RunOn(ctx, rm.dir, l, func() {
		if start(Running) {
			rm.log.Info("running the pipeline", "term", l.term)
		}
	})
	if err == nil && ctx.Err() == nil {
		rm.setActivity(Finished)
		rm.log.Info("the pipeline's inputs have ended")
	}
	return err
}

// addToMonitor shows a pipeline to the monitor until undo is called.
func (m *Member) addToMonitor(p *app.Pipeline) (undo func()) {
	if m.monitor == nil {
		return func() {}
	}
	m.monitor.Add(p)
	return func() { m.monitor.Remove(p) }
}

func (rm *replicaManager) setActivity(activity Activity) {
	rm.do(func() {
		if rm.activity = activity; activity == Running {
			rm.eligibility.lastError = ""
		}
	})
}

// backOff waits after a failure, and resigns if another member would run the pipeline. Otherwise this one stays the
// owner, so that it can be given an update.
func (rm *replicaManager) backOff(ctx context.Context, err error, ran time.Duration) {
	var pause time.Duration
	rm.do(func() {
		e := &rm.eligibility
		if e.backoff == nil || ran > maxBackoff*rm.timeout() {
			e.backoff = retry.Backoff(minBackoff*rm.timeout(), maxBackoff*rm.timeout())
		}
		pause = e.backoff.NextBackOff()
		rm.activity, e.notBefore, e.lastError = Failed, time.Now().Add(pause), err.Error()
		rm.log.Error("the pipeline has failed", "error", err, "rest", pause.Round(time.Millisecond))
		if rm.updateEligible(); rm.hasSuccessor() {
			rm.replica.Resign()
		}
	})
	chans.Sleep(ctx, pause)
}
