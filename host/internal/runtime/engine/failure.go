package engine

import (
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/state/store"
)

func (n *node) newDeadLetter(rec *record.Record, cause string, now int64) *store.DeadLetter {
	return &store.DeadLetter{
		Node: n.name, Cause: cause, Origin: rec.Origin.String(), At: now,
		Key: rec.Key, Time: rec.Time, Meta: rec.Meta, Payload: rec.Payload,
	}
}

// deadLetter stores a dead letter without sending it to the errors port.
func (n *node) deadLetter(letter *store.DeadLetter) {
	if n.engine.cfg.Failed != nil {
		n.engine.cfg.Failed(letter)
	}
	n.engine.cfg.Sink.DeadLetter(letter)
}

// fail sends a failure to the errors port, at the position of rec. If no node reads that port, it is a dead letter.
func (n *node) fail(rec record.Record, letter *store.DeadLetter) {
	n.stats.Errors++
	if !n.errors.read {
		if n.deadLetter(letter); !n.engine.tapped() {
			return
		}
	} else if failed := n.engine.cfg.Failed; failed != nil {
		failed(letter)
	}
	rec.Payload, rec.Layout = letter.AppendJSON(nil), nil
	if rec.Time == record.NoTime {
		rec.Time = letter.At
	}
	n.errors.records = append(n.errors.records, rec)
}
