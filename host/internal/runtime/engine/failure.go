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

// deadLetter keeps a letter that is no failure of the node's, so that an errors port doesn't get it.
func (n *node) deadLetter(letter *store.DeadLetter) {
	if n.engine.failed != nil {
		n.engine.failed(letter)
	}
	n.engine.sink.SetAside(letter)
}

// fail sends a failure to the errors port at the place of rec, or sets it aside if nothing reads that.
func (n *node) fail(rec record.Record, letter *store.DeadLetter) {
	n.stats.Errors++
	e := n.engine
	if e.failed != nil {
		e.failed(letter)
	}
	if !n.errors.read {
		if e.sink.SetAside(letter); !e.tapped() {
			return
		}
	}
	rec.Payload, rec.Layout = letter.AppendJSON(nil), nil
	if rec.Time == record.NoTime {
		rec.Time = letter.At
	}
	n.errors.records = append(n.errors.records, rec)
}
