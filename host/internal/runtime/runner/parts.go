package runner

import (
	"cmp"
	"context"
	"slices"

	"github.com/brume-edge/brume/host/internal/core/stream"
)

// partSize is how much a step may add, to what waits for a commit, before that is stored as a part.
const partSize = 16 << 20

func (l *loop) waiting() int64 { return l.pending.bytes + l.engine.Uncommitted() }

// relieve is called within a step, and stores what that has done so far if it is much. Nothing is acknowledged or sent
// until the commit after the step; a crash before it undoes the parts.
func (l *loop) relieve(life context.Context) error {
	if l.waiting()-l.waitingBefore < cmp.Or(l.cfg.partSize, partSize) {
		return nil
	}
	if l.awaitCommit(life); l.inFlight != nil {
		return context.Cause(life)
	}
	if l.waitingBefore = 0; l.cfg.Resume.Durable {
		part, err := l.pending.cutPart()
		if err != nil {
			return err
		}
		l.inFlight = part
	} else { // No later run sees this store, so the outputs can have the results now.
		l.inFlight = l.pending.cut()
	}
	l.committer.commits <- l.inFlight
	l.awaitCommit(life)
	// A channel may lead back here, and its receiver must not be waited for.
	for !l.cfg.Resume.Durable && life.Err() == nil && slices.ContainsFunc(l.drains, func(d *drain) bool {
		_, confirms := d.output.(stream.Confirmer)
		return !confirms && d.checkBacklog()
	}) {
		select {
		case <-l.committer.room:
		case <-life.Done():
		}
	}
	return context.Cause(life)
}

// cutPart takes the state and the records so far. Positions, acknowledgements and dead letters wait for the step's end.
func (p *pending) cutPart() (*commit, error) {
	r := p.runner
	changes := r.engine.Cut(nil)
	for _, d := range r.drains {
		changes = d.queue.Stage(changes)
	}
	p.bytes, p.mustWrite, p.awaited = 0, true, true
	changes, err := p.undo.Part(r.cfg.Store, changes)
	return &commit{changes: changes, part: true}, err
}
