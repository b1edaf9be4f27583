package runner

import (
	"slices"
	"time"

	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
)

// This file says when to commit. Each commit costs the disk at least a page, so one is made at once only
// for someone who is waiting: an output with nothing to send, or a sender that may send no more.

const (
	// maxHold is how long acknowledgements, and records that no output waits for, are held for a commit.
	maxHold = time.Second
	// periodic is how often positions, watermarks and state are written while nothing waits for them.
	periodic = 5 * time.Second
	// An input that gives bulkSize messages at once is catching up, and gets there sooner with fewer commits. Its
	// results wait until bulkSpacing after the last write, or until they are bulkBytes. More would often still be
	// undelivered when the store writes its tables, and be written twice.
	bulkSize, bulkSpacing, bulkBytes = 256, 20 * time.Millisecond, 512 << 10
)

// commitIfDue acknowledges what needs no write, and starts a commit if one is due. Otherwise
// it returns when one will be, or zero.
func (l *loop) commitIfDue(last bool) time.Time {
	p, now := &l.pending, time.Now()
	if l.inFlight != nil {
		return time.Time{}
	}
	changed := l.engine.Uncommitted() > 0
	if !p.mustWrite && !changed {
		for _, ack := range p.acks {
			ack()
		}
		p.acks, p.awaited = slices.Delete(p.acks, 0, len(p.acks)), false
	}
	if !p.mustWrite && len(p.acks) == 0 {
		l.heldSince = time.Time{}
	} else if l.heldSince.IsZero() {
		l.heldSince = now
	}
	if !p.stale && !changed && l.heldSince.IsZero() {
		return time.Time{}
	}
	if l.staleSince.IsZero() {
		l.staleSince = now
	}
	if due := l.due(now); due.After(now) && !last && !l.stopping && !p.urgent {
		return due
	}
	for _, in := range l.readers {
		in.window.committing(now)
	}
	l.inFlight, l.staleSince, l.heldSince = p.cut(), time.Time{}, time.Time{}
	l.committer.commits <- l.inFlight
	return time.Time{}
}

// due returns when what is pending should be committed.
func (l *loop) due(now time.Time) time.Time {
	p := &l.pending
	due := l.staleSince.Add(periodic)
	if !l.heldSince.IsZero() {
		due = earlier(due, l.heldSince.Add(maxHold))
	}
	if p.awaited {
		due = earlier(due, l.committer.after(l.spacing(true), now))
	}
	for _, d := range l.drains {
		if d.added && d.waits(now) {
			due = earlier(due, l.committer.after(l.spacing(d.prompt), now))
		}
	}
	for _, in := range l.readers {
		due = earlier(due, in.window.due(now))
	}
	if l.load() >= 0.8 || !l.cfg.Resume.Durable && !l.heldSince.IsZero() { // Memory does not wear.
		due = now
	}
	if allowed := l.committer.after(l.cfg.Pipeline.State.CommitInterval, now); allowed.After(due) {
		return allowed
	}
	return due
}

// spacing is the least time between the commits that someone waits for. The results of timers are not prompt:
// a thousand keys' windows close one after another, and are seconds behind their records anyway.
func (l *loop) spacing(prompt bool) time.Duration {
	switch {
	case l.cfg.Pipeline.State.HasCommitInterval:
		return 0
	case !prompt || l.cfg.OnFlash:
		return pipeline.ResultSpacing
	case l.pending.bulk && l.pending.bytes < bulkBytes:
		return bulkSpacing
	}
	return 0
}

// waits reports whether the output keeps up with its records, or did a moment ago.
func (d *drain) waits(now time.Time) bool {
	since := d.busySince.Load()
	return since == nil || now.Sub(*since) < maxHold
}

// idle notes that the output has nothing to send, until the function that it returns is called.
func (d *drain) idle() (busy func()) {
	waited := d.waits(time.Now())
	if d.busySince.Store(nil); !waited {
		chans.Nudge(d.runner.committer.room)
	}
	return func() { d.busySince.Store(new(time.Now())) }
}
