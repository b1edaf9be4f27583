package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/format/encode"
)

// deliver commits those records of the mark's run that the mark does not cover, up to the first that is refused.
func (out *output) deliver(ctx context.Context, records []stream.Outgoing) error {
	for len(records) > 0 {
		// Another copy of the store may have taken the run further than this one, so the mark's own Seq is no progress.
		if seq := records[0].Seq; seq <= out.mark.seq || seq <= out.through {
			out.through, records = max(out.through, seq), records[1:]
			continue
		}
		if err := out.makeRoom(ctx, &records[0]); encode.IsUnfit(err) {
			return &stream.Refusal{Seq: records[0].Seq, Cause: err}
		} else if err != nil {
			return err
		}
		a := out.commit(ctx, records)
		if blamesRow(a.err) {
			a.err = out.narrow(ctx, records[:max(a.sent, 1)], a)
		}
		if a.err != nil {
			return a.err
		}
	}
	return nil
}

// makeRoom reads a record into out.row, and changes the table for it if need be.
func (out *output) makeRoom(ctx context.Context, rec *stream.Outgoing) error {
	if out.row.takes(ctx, rec) {
		return nil
	}
	err := out.table.load(ctx) // Someone may have altered it.
	for err == nil && !out.row.takes(ctx, rec) {
		if err = out.row.read(ctx, rec); err == nil {
			err = out.table.widen(ctx, out.row.wanted)
		}
	}
	return err
}

// commit stores the first records, of which out.row has the very first, and moves the mark, in one transaction.
// The mark comes last, so that its lock is never held while the server waits for the link.
func (out *output) commit(ctx context.Context, records []stream.Outgoing) (a attempt) {
	ctx, cancel := context.WithTimeout(ctx, out.db.timeout)
	defer cancel()
	next := out.mark
	move := func(sent int) string {
		next.seq, next.records = records[sent-1].Seq, next.records+uint64(sent)
		return out.marks.move(out.mark, next)
	}
	if columns := out.row.copyColumns(); columns != nil && !out.uneven {
		a = out.row.copy(ctx, columns, records, move)
		out.uneven = a.err == nil && a.sent < len(records)
	} else {
		a = out.row.insert(ctx, records, move)
	}
	if a.err == nil {
		out.mark, out.through = next, next.seq
	}
	return a
}

// narrow deals with records that the server has refused for the sake of one. It delivers parts until that is alone.
func (out *output) narrow(ctx context.Context, records []stream.Outgoing, failed attempt) error {
	if len(records) == 1 || markMoved(failed.err) {
		// A duplicate key may be this very record, from a copy of the store or a commit whose answer was lost.
		before := out.mark
		switch err := out.readMark(ctx, before.run); {
		case err != nil || out.mark != before:
			return err
		case markMoved(failed.err):
			return failed.err
		}
		cause := errors.New(reason(failed.err))
		if failed.column != "" {
			cause = fmt.Errorf("column %q: %w", failed.column, cause)
		}
		return &stream.Refusal{Seq: records[0].Seq, Cause: cause}
	}
	parts := [][]stream.Outgoing{records[:len(records)/2], records[len(records)/2:]}
	if at := failed.row; at >= 0 && at < len(records) {
		parts = [][]stream.Outgoing{records[:at], records[at : at+1]}
	}
	for _, part := range parts {
		if err := out.deliver(ctx, part); err != nil {
			return err
		}
	}
	return nil
}
