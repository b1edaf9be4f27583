package runner

import (
	"context"
	"slices"

	"github.com/brume-edge/brume/host/internal/core/stream"
)

// A step is committed in parts once it has taken the load past firstPartLoad, and then each time that it reaches
// partLoad. A step that begins just below a load of 1 has some room.
const firstPartLoad, partLoad = 1.25, 0.5

// relieve is called within a step. When more is waiting for a commit than reading on would allow, it stores that as
// a part of the step. Nothing is acknowledged or sent until the commit after the step; a crash before it undoes the
// parts.
func (l *loop) relieve(life context.Context) error {
	if load := l.load(); load < partLoad || load < firstPartLoad && !l.inParts {
		return nil
	}
	if l.awaitCommit(life); l.inFlight != nil {
		return context.Cause(life)
	}
	if l.inParts = true; l.cfg.Resume.Durable {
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
