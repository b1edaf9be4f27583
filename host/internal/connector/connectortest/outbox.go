package connectortest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// retryPause stands for a pipeline's backoff.
const retryPause = 10 * time.Millisecond

// An Outbox drives an output as a pipeline does, but stores its progress only where the contract demands it, or when
// told to. An answer of the output that breaks the contract is a fatal error.
type Outbox struct {
	// Store has what a later run starts from.
	Store stream.Resume
	// Records are those that Store does not show as delivered.
	Records []stream.Outgoing
	Refused []*stream.Refusal

	// unsaved is the progress that a crash would lose.
	unsaved stream.Progress
}

// Outgoing makes a record of each payload, and numbers them from first.
func Outgoing(first uint64, payloads ...string) (records []stream.Outgoing) {
	for i, payload := range payloads {
		records = append(records, stream.Outgoing{Seq: first + uint64(i), Payload: []byte(payload)})
	}
	return records
}

// Enclose makes rec stand for c, as the records of a channel do.
func Enclose(rec *stream.Outgoing, c record.Carried) {
	enclosed := stream.Enclose(&c, nil)
	rec.Payload, rec.Meta = enclosed.Payload, enclosed.Meta
}

// Save stores the progress.
func (b *Outbox) Save() {
	b.Records, b.Store.Through = b.after(0), b.through()
	if b.unsaved.Position != nil {
		b.Store.Position = b.unsaved.Position
	}
}

// through is the Seq up to which the output has reported delivery.
func (b *Outbox) through() uint64 { return max(b.Store.Through, b.unsaved.Through) }

// after returns the undelivered records that follow a Seq.
func (b *Outbox) after(seq uint64) []stream.Outgoing {
	seq = max(seq, b.through())
	return slices.DeleteFunc(slices.Clone(b.Records), func(rec stream.Outgoing) bool { return rec.Seq <= seq })
}

func (b *Outbox) note(progress stream.Progress) {
	b.unsaved.Through = max(b.unsaved.Through, progress.Through)
	if progress.Position != nil {
		b.unsaved.Position = bytes.Clone(progress.Position)
	}
}

// Open opens the output, and stores the progress.
func (b *Outbox) Open(ctx context.Context, out stream.Output) error {
	b.Save()
	progress, err := out.Open(ctx, b.Store)
	if err == nil {
		b.note(progress)
		b.Save()
	}
	return err
}

// Drain is Send, but opens the output again after each error that is not fatal.
func (b *Outbox) Drain(ctx context.Context, out stream.Output) error {
	err := b.Send(ctx, out)
	for err != nil && !stream.IsFatal(err) && ctx.Err() == nil {
		time.Sleep(retryPause)
		if err = b.Open(ctx, out); err == nil {
			err = b.Send(ctx, out)
		}
	}
	return err
}

// Send writes to an open output until each record is delivered or refused, or until there is another error.
func (b *Outbox) Send(ctx context.Context, out stream.Output) error {
	confirmer, confirms := out.(stream.Confirmer)
	// written is the last Seq that is on its way to a receiver that confirms later.
	for written := uint64(0); ; {
		if confirms {
			through, resend, err := confirmer.Confirmed()
			if b.note(stream.Progress{Through: through}); err != nil {
				return err
			} else if resend {
				written = 0
			}
		}
		waiting := b.after(0)
		if len(waiting) == 0 {
			return nil
		}
		if waiting[0].Run != b.Records[0].Run { // It must be stored that the run before is delivered.
			b.Save()
		}
		batch := slices.DeleteFunc(waiting, func(rec stream.Outgoing) bool {
			return rec.Seq <= written || rec.Run != b.Records[0].Run
		})
		if len(batch) > 0 {
			last, err := b.write(ctx, out, batch)
			if written = max(written, last); err != nil {
				return err
			}
			continue
		}
		select {
		case <-confirmer.News():
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// write makes one Write, and returns the last Seq of it if it succeeded.
func (b *Outbox) write(ctx context.Context, out stream.Output, batch []stream.Outgoing) (last uint64, _ error) {
	if limiter, ok := out.(stream.Limiter); ok {
		batch = batch[:min(len(batch), cmp.Or(limiter.MaxRecords(), len(batch)))]
	}
	for i := range batch {
		batch[i].Payload = bytes.Clone(batch[i].Payload)
	}
	progress, err := out.Write(ctx, batch)
	for _, rec := range batch { // A pipeline uses the memory again, so an output must not keep it.
		clear(rec.Payload)
	}
	b.note(progress)
	last = batch[len(batch)-1].Seq
	_, confirms := out.(stream.Confirmer)
	switch refusal, refused := errors.AsType[*stream.Refusal](err); {
	case refused:
		if waiting := b.after(0); !confirms && (len(waiting) == 0 || waiting[0].Seq != refusal.Seq) {
			return 0, stream.Fatal(fmt.Errorf("record %d is refused, but is not the first undelivered", refusal.Seq))
		}
		b.Refused, b.unsaved.Through = append(b.Refused, refusal), refusal.Seq
	case errors.Is(err, stream.ErrStoreFirst):
	case err != nil:
		return 0, err
	case !confirms && progress.Through != last:
		return 0, stream.Fatal(fmt.Errorf("a Write through record %d reported %d, and no error",
			last, progress.Through))
	default:
		return last, nil
	}
	b.Save()
	return 0, nil
}
