package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// Bounds on the bytes of records in one transaction, which takes at least one.
const minBudget, maxBudget = 4 << 10, 4 << 20

type output struct {
	env    connector.Env
	db     *session
	table  *table
	marks  marks
	resume stream.Resume

	// mark is the latest that is known to be in the database.
	mark mark
	// through is the Seq up to which every record is delivered.
	through uint64
	// lost counts the rows that the database has lost, until they are reported.
	lost int64
	// budget shrinks to what the link carries in time, and while records are being refused.
	budget int
	row    row
	// uneven says that a COPY of this Write has ended early, so that the other records are inserted.
	uneven bool
}

func (out *output) Open(ctx context.Context, resume stream.Resume) (stream.Progress, error) {
	if out.resume = resume; out.env.IDField != "" {
		out.row.storeID, out.row.output = resume.StoreID, resume.Name(out.env.Node)
	}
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
	if ctx.Err() != nil {
		return progress, ctx.Err()
	}
	return progress, out.explain(err)
}

func (out *output) write(ctx context.Context, records []stream.Outgoing) error {
	if out.db.conn == nil {
		return errors.New("not connected")
	}
	for out.uneven = false; len(records) > 0; {
		if run := out.runOf(&records[0]); run != out.mark.run {
			if err := out.readMark(ctx, run); err != nil {
				return err
			}
		}
		n, size, began := 0, 0, time.Now()
		for ; n < len(records) && size < out.budget && records[n].Run == records[0].Run; n++ {
			size += len(records[n].Payload)
		}
		err := out.deliver(ctx, records[:n])
		switch {
		case errors.As(err, new(*stream.Refusal)): // More may follow, and each wastes the rest of its batch.
			out.budget = max(size/2, minBudget)
		case timedOut(err):
			out.budget = max(size/4, minBudget)
		case err == nil && time.Since(began) < out.db.timeout/4:
			out.budget = min(max(out.budget, 2*size), maxBudget)
		}
		if records = records[n:]; err != nil {
			return err
		}
	}
	return nil
}

// runOf returns the key of a record's mark.
func (out *output) runOf(rec *stream.Outgoing) string {
	switch {
	case rec.Run == "":
		return out.resume.StoreID + "-" + out.resume.Name(out.env.Node)
	case out.env.Label != "": // The outputs within one share its runs.
		return rec.Run + "-" + out.env.Label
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
