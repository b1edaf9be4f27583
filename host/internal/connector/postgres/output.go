package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/format"
	"github.com/brume-edge/brume/host/internal/format/encode"
)

// Bounds on the bytes of records in one transaction, which takes at least one.
const minBudget, maxBudget = 4 << 10, 4 << 20

type output struct {
	env     connector.Env
	encoder *encode.Encoder
	db      *session
	table   *table
	marks   marks
	resume  stream.Resume

	// mark is the latest that is known to be in the database.
	mark mark
	// through is the Seq up to which every record is delivered.
	through uint64
	// lost counts the rows that the database has lost, until they are reported.
	lost int64
	// budget shrinks to what the link carries in time, and while records are being refused.
	budget  int
	batch   batch
	id, doc []byte
}

func (out *output) Open(ctx context.Context, resume stream.Resume) (stream.Progress, error) {
	out.resume = resume
	return out.conclude(ctx, out.open(ctx))
}

func (out *output) open(ctx context.Context) error {
	if err := out.db.connect(ctx); err != nil {
		return err
	}
	if err := out.table.load(ctx); err != nil {
		return err
	}
	out.marks = marks{out.db, identifier(out.table.schema, marksTable), out.env.Pipeline + "." + out.env.Node}
	if err := out.marks.ensure(ctx); err != nil || out.mark.run == "" {
		return err
	}
	return out.readMark(ctx, out.mark.run)
}

func (out *output) Write(ctx context.Context, records []stream.Outgoing) (stream.Progress, error) {
	return out.conclude(ctx, out.write(ctx, records))
}

func (out *output) Close(ctx context.Context) error {
	out.db.close(ctx)
	return nil
}

// conclude returns the result of Open or Write. It drops the connection after any error but a refusal.
func (out *output) conclude(ctx context.Context, err error) (stream.Progress, error) {
	progress := stream.Progress{Through: out.through}
	if err == nil || errors.As(err, new(*stream.Refusal)) {
		progress.Lost, out.lost = out.lost, 0
		return progress, err
	}
	out.db.close(ctx)
	out.batch = batch{timeColumn: out.batch.timeColumn} // A COPY that was broken off may still be reading the old one.
	if ctx.Err() != nil {
		return progress, ctx.Err()
	}
	return progress, out.explain(err)
}

func (out *output) write(ctx context.Context, records []stream.Outgoing) error {
	if out.db.conn == nil {
		return errors.New("not connected")
	}
	for len(records) > 0 {
		if run := out.runOf(&records[0]); run != out.mark.run {
			if err := out.readMark(ctx, run); err != nil {
				return err
			}
		}
		// Another copy of the store may have taken the run further than this one has, so the mark counts only for its
		// run.
		if seq := records[0].Seq; seq <= out.mark.seq || seq <= out.through {
			out.through, records = max(out.through, seq), records[1:]
			continue
		}
		size, err := out.fill(ctx, records)
		began := time.Now()
		if err == nil {
			err = out.deliver(ctx, out.batch.rows)
		}
		switch took := time.Since(began); {
		case errors.Is(err, errOvertaken):
		case errors.As(err, new(*stream.Refusal)): // More may follow, and each wastes the rest of its batch.
			out.budget = max(min(out.budget, size/2), minBudget)
			return err
		case err != nil:
			if took >= out.db.timeout {
				out.budget = max(size/4, minBudget)
			}
			return err
		case took < out.db.timeout/4:
			out.budget = min(max(out.budget, 2*size), maxBudget)
		}
	}
	return nil
}

// runOf returns the key of a record's mark.
func (out *output) runOf(rec *stream.Outgoing) string {
	switch {
	case rec.Run == "":
		return out.resume.StoreID + "-" + out.resume.Name(out.env.Node)
	}
	return rec.Run
}

func (out *output) readMark(ctx context.Context, run string) error {
	found, err := out.marks.read(ctx, run)
	if err != nil {
		return err
	}
	if run == out.mark.run && found.records < out.mark.records {
		lost := int64(out.mark.records - found.records)
		out.lost += lost
		out.env.Log.Error("the database has lost rows that it had confirmed, "+
			"as when a backup is restored or an asynchronous standby takes over", "lost", lost)
	}
	out.mark = found
	return nil
}

// fill puts the first records into the batch, at least one, and returns their size.
func (out *output) fill(ctx context.Context, records []stream.Outgoing) (size int, _ error) {
	out.batch.reset()
	if err := out.addFirst(ctx, &records[0]); encode.IsUnfit(err) {
		return 0, &stream.Refusal{Seq: records[0].Seq, Cause: err}
	} else if err != nil {
		return 0, err
	}
	size = len(records[0].Payload)
	for i := 1; i < len(records) && size < out.budget && records[i].Run == records[0].Run; i++ {
		if wanted, err := out.add(ctx, &records[i]); err != nil || len(wanted) > 0 {
			break // It will be the first of the next batch.
		}
		size += len(records[i].Payload)
	}
	return size, nil
}

// addFirst adds a record to the empty batch, and changes the table for it if need be.
func (out *output) addFirst(ctx context.Context, rec *stream.Outgoing) error {
	for fresh := false; ; fresh = true {
		wanted, err := out.add(ctx, rec)
		if err == nil && len(wanted) == 0 && out.table.exists {
			return nil
		}
		switch out.batch.reset(); {
		case !fresh: // Someone may have altered the table.
			err = out.table.load(ctx)
		case err == nil:
			err = out.table.widen(ctx, wanted)
		}
		if err != nil {
			return err
		}
	}
}

func (out *output) add(ctx context.Context, rec *stream.Outgoing) (wanted []newColumn, err error) {
	if out.env.IDField != "" {
		out.id = rec.AppendID(out.id[:0], out.resume.StoreID, out.resume.Name(out.env.Node))
	}
	if cap(out.doc) < len(rec.Payload) {
		out.doc = make([]byte, 0, 2*len(rec.Payload))
	}
	doc, err := out.encoder.Message(ctx, out.doc, rec.Payload, out.id)
	if err != nil {
		return nil, err
	}
	if wanted, err = out.batch.add(out.table, rec.Seq, doc, rec.Time); err != nil {
		return nil, format.Unfit(err)
	}
	return wanted, nil
}

// errOvertaken says that another transaction has moved the mark, which has been read again.
var errOvertaken = errors.New("the mark has moved")

// deliver commits the rows. The server refuses them all for the sake of one, so it then sends parts until that is
// alone.
func (out *output) deliver(ctx context.Context, rows []row) error {
	if len(rows) == 0 {
		return nil
	}
	err := out.commit(ctx, rows)
	failure, ok := errors.AsType[*rowError](err)
	if !ok || !blamesRow(err) {
		return err
	}
	if len(rows) == 1 || markMoved(err) {
		// A duplicate key may be this very record, from a copy of the store or a commit whose answer was lost.
		before := out.mark
		if err := out.readMark(ctx, before.run); err != nil {
			return err
		}
		switch {
		case out.mark != before:
			return errOvertaken
		case markMoved(err):
			return err
		case failure.column != "":
			return &stream.Refusal{Seq: rows[0].seq, Cause: fmt.Errorf("column %q: %s", failure.column, reason(err))}
		}
		return &stream.Refusal{Seq: rows[0].seq, Cause: errors.New(reason(err))}
	}
	parts := [][]row{rows[:len(rows)/2], rows[len(rows)/2:]}
	if at := failure.row; at >= 0 && at < len(rows) {
		parts = [][]row{rows[:at], rows[at : at+1], rows[at+1:]}
	}
	for _, part := range parts {
		if err := out.deliver(ctx, part); err != nil {
			return err
		}
	}
	return nil
}

// commit stores the rows and moves the mark, in one transaction. The mark comes last, so that its lock is never held
// while the server waits for the link.
func (out *output) commit(ctx context.Context, rows []row) (err error) {
	ctx, cancel := context.WithTimeout(ctx, out.db.timeout)
	defer cancel()
	next := mark{out.mark.run, rows[len(rows)-1].seq, out.mark.records + uint64(len(rows))}
	if columns, move := out.table.copyColumns(rows), out.marks.move(out.mark, next); columns != nil {
		err = out.table.copy(ctx, columns, rows, move)
	} else {
		err = out.table.insert(ctx, rows, move)
	}
	if err == nil {
		out.mark, out.through = next, next.seq
	}
	return err
}
