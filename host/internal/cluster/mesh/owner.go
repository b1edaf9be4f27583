package mesh

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/state/store"
)

const (
	// A node whose pipeline fails leaves it to the others for a time that doubles, between these many failure timeouts.
	minRest, maxRest = 2, 60
	// stopGrace is how long a pipeline that is told to stop has for its last commits. Its outputs take up to half of
	// that.
	stopGrace = 5 * time.Second
)

// own runs the pipeline whenever this node may, until ctx ends.
func (k *keeper) own(ctx context.Context) {
	var next *update
	defer func() { next.answer(errNotOwner) }()
	for ctx.Err() == nil {
		t := k.begin()
		if t == nil {
			// An update that is turned away must be forgotten, or a later tenure would put it over newer versions.
			next.answer(errNotOwner)
			next = nil
			select {
			case u := <-k.updates:
				u.answer(errNotOwner)
			case <-k.ripe:
			case <-ctx.Done():
			}
			continue
		}
		next = k.hold(ctx, t, next)
		if err := t.ended(); err != nil && k.life.Err() == nil {
			k.log.Warn("stopped running the pipeline: " + err.Error())
		}
		k.note(Waiting)
		t.Close()
	}
}

// hold runs the stored version of the pipeline, or the update if there is one. It returns
// when the tenure or ctx ends, when it is time to try again, or with the next update.
func (k *keeper) hold(ctx context.Context, t *tenure, u *update) (next *update) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(t.life, stop)()
	done := make(chan struct{})
	go func() {
		defer close(done)
		k.runVersion(ctx, t, u)
	}()
	select {
	case offered := <-k.updates:
		next = &offered
	case <-done:
	case <-ctx.Done():
	}
	stop()
	defer time.AfterFunc(stopGrace, func() { t.end(errStuck) }).Stop()
	<-done
	return next
}

// runVersion returns when ctx ends, or when the pipeline is to be started again.
func (k *keeper) runVersion(ctx context.Context, t *tenure, u *update) {
	stored, err := t.Get(packKey)
	packed := stored
	if u != nil {
		packed = u.packed
	} else if stored == nil {
		packed = k.node.listedPack(k.name)
	}
	if !bytes.Equal(packed, stored) {
		// It is stored only once it is known to fit the state.
		t.first = []store.Change{{Key: packKey, Value: packed}}
	}
	began, started := time.Now(), false
	if err == nil {
		err = k.runPack(ctx, t, packed, func() {
			started = true
			u.answer(nil)
		})
	}
	switch {
	case ctx.Err() != nil || t.ended() != nil:
		u.answer(errNotOwner)
	case u != nil && !started:
		u.answer(fmt.Errorf("the old version runs on, since the new one did not start: %w", err))
	case err != nil:
		k.failed(ctx, err, time.Since(began))
	default:
		<-ctx.Done()
	}
}

// runPack calls started once the pipeline is restored, and stored itself.
func (k *keeper) runPack(ctx context.Context, t *tenure, packed []byte, started func()) error {
	begin := func(doing Activity) bool {
		if len(t.first) > 0 && t.Commit(nil) != nil {
			return false
		}
		k.note(doing)
		started()
		return true
	}
	if bytes.Equal(packed, retired) {
		if begin(Retired) {
			k.log.Info("the pipeline is retired, and its state is kept")
		}
		return nil
	}
	p, err := k.node.load(ctx, packed)
	if err != nil {
		return err
	}
	defer k.node.watch(p)()
	err = p.RunOn(ctx, k.dir, t, func() {
		if begin(Running) {
			k.log.Info("running the pipeline", "term", t.term)
		}
	})
	if err == nil && ctx.Err() == nil {
		k.note(Finished)
		k.log.Info("the pipeline's inputs have ended")
	}
	return err
}

// watch shows a pipeline to the monitor until undo is called.
func (n *Member) watch(p *app.Pipeline) (undo func()) {
	if n.monitor == nil {
		return func() {}
	}
	n.monitor.Add(p)
	return func() { n.monitor.Remove(p) }
}

func (k *keeper) note(doing Activity) {
	k.do(func() {
		if k.doing = doing; doing == Running {
			k.fitness.trouble = ""
		}
	})
}

// failed lets another node try, if one will. Otherwise this one stays the owner, so that it can be given an update.
func (k *keeper) failed(ctx context.Context, err error, ran time.Duration) {
	if errors.As(err, new(*store.DamageError)) {
		k.fail(explainDamage(err))
		return
	}
	var rest time.Duration
	k.do(func() {
		f := &k.fitness
		if ran > maxRest*k.timeout() {
			f.rest = 0
		}
		rest = min(max(2*f.rest, minRest*k.timeout()), maxRest*k.timeout())
		k.doing, f.rest, f.retry, f.trouble = Failed, rest, time.Now().Add(rest), err.Error()
		k.log.Error("the pipeline has failed", "error", err, "rest", rest)
		if k.setWilling(); k.heir() {
			k.replica.Resign()
		}
	})
	chans.Sleep(ctx, rest)
}
