// Package web holds the http output, and the Sender with which it and other outputs deliver batches over HTTP.
package web

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/format/encode"
)

const (
	// DefaultBatch is the default of the option max_batch.
	DefaultBatch = 5000
	// batchBytes bounds the payloads of a batch. Many servers take no more than 1 MiB.
	batchBytes = 1_000_000
	// plannedBatches bounds the batches that are cut ahead, and so the size of a position.
	plannedBatches = 64
	// storeEvery is how long a Write goes on before it has its progress stored. A crash repeats that much.
	storeEvery = time.Second
)

// BatchField is the option max_batch.
func BatchField() *service.ConfigField {
	return service.NewIntField("max_batch").Default(DefaultBatch).
		Description("The most records in a request. A batch is whatever is waiting, up to this and to about 1 MB.")
}

// A Request carries the first Records of a batch.
type Request struct {
	Records int
	// Body must be new memory, since net/http may still read it after the answer has come.
	Body   []byte
	Header http.Header
}

// A Sender delivers records in order, one request at a time. It halves a batch that the server refuses, until the
// record at fault is alone.
type Sender struct {
	*Client
	// Encode makes a request of a batch. It stops at a record that fails, and returns those before it with the error.
	Encode func(context.Context, []stream.Outgoing) (Request, error)
	// MaxBatch bounds the records of a batch.
	MaxBatch int
	// Refusing lists the statuses that blame a record. So does 413, for a record that is alone.
	Refusing []int

	// ends has the last Seq of each batch that is cut and not yet delivered.
	ends []uint64
	// storeEnds has them stored before a batch is sent, so that a run after a crash sends the same batches.
	storeEnds bool
	// maxBytes takes the place of batchBytes once the server has found a batch too large.
	maxBytes int
	// full is about how many records fill a batch, if the outbox would hand over a few more than that.
	full int
}

// MaxRecords implements stream.Limiter. It spares a backlog a second request, for a few records, after each full one.
func (s *Sender) MaxRecords() int {
	if len(s.ends) > 0 { // A batch that is cut must come whole.
		return 0
	}
	return s.full
}

// Write is that of a stream.Output.
func (s *Sender) Write(ctx context.Context, records []stream.Outgoing) (progress stream.Progress, _ error) {
	for started := time.Now(); len(records) > 0; {
		if progress.Through > 0 && time.Since(started) > storeEvery {
			return progress, stream.ErrStoreFirst
		}
		batch := s.next(records)
		if len(batch) == 0 {
			s.cut(records)
		} else {
			sent, err := s.send(ctx, batch)
			if records = records[sent:]; sent > 0 {
				progress.Through = batch[sent-1].Seq
				s.forget(progress.Through)
			}
			if err == nil {
				continue
			} else if !errors.Is(err, errHalved) {
				return progress, err
			}
		}
		if s.storeEnds {
			progress.Position = encodeEnds(s.ends)
			return progress, stream.ErrStoreFirst
		}
	}
	return progress, nil
}

// Close is that of a stream.Output.
func (s *Sender) Close(context.Context) error {
	s.http.CloseIdleConnections()
	return nil
}

// forget drops the batches that end at a Seq or before it.
func (s *Sender) forget(through uint64) {
	s.ends = slices.DeleteFunc(s.ends, func(end uint64) bool { return end <= through })
}

// next returns the batch that the records begin with, or none if it is yet to be cut.
func (s *Sender) next(records []stream.Outgoing) []stream.Outgoing {
	s.forget(records[0].Seq - 1)
	n := 0
	for len(s.ends) > 0 && n < len(records) && records[n].Seq <= s.ends[0] {
		n++
	}
	return records[:n]
}

// cut divides the first of the records into batches.
func (s *Sender) cut(records []stream.Outgoing) {
	limit := batchBytes
	if s.maxBytes > 0 {
		limit = s.maxBytes
	}
	if size := sizeOf(records); size > limit && size < limit*3/2 {
		s.full = int(0.95 * float64(len(records)) * float64(limit) / float64(size)) // Sizes vary.
	} else if len(records) >= s.full && (size < limit*3/4 || size > limit) {
		s.full = 0
	}
	for len(records) > 0 && len(s.ends) < plannedBatches {
		n, size := 1, sizeOf(records[:1])
		for ; n < min(len(records), s.MaxBatch); n++ {
			if size += sizeOf(records[n : n+1]); size > limit {
				break
			}
		}
		s.ends, records = append(s.ends, records[n-1].Seq), records[n:]
	}
}

// sizeOf counts a byte to part each payload from the next.
func sizeOf(records []stream.Outgoing) (size int) {
	for i := range records {
		size += len(records[i].Payload) + 1
	}
	return size
}

var errHalved = errors.New("the batch was refused, and is cut in two")

// send makes one request, and returns how many of the batch's records are delivered.
func (s *Sender) send(ctx context.Context, batch []stream.Outgoing) (sent int, _ error) {
	request, stopped := s.Encode(ctx, batch)
	if encode.IsUnfit(stopped) {
		stopped = &stream.Refusal{Seq: batch[request.Records].Seq, Cause: stopped}
	} else if stopped != nil {
		return 0, stopped // To send a part would make a batch that the next try does not repeat.
	}
	if batch = batch[:request.Records]; len(batch) == 0 {
		return 0, stopped
	}
	err := s.post(ctx, request)
	if err == nil {
		return len(batch), stopped
	}
	answer, answered := errors.AsType[*statusError](err)
	switch {
	case !answered:
		return 0, err
	case answer.status == http.StatusRequestEntityTooLarge && len(batch) > 1:
		s.maxBytes = sizeOf(batch) / 2
	case answer.status == http.StatusRequestEntityTooLarge && answer.wait <= 0:
	case answer.wait > 0:
		return 0, stream.RetryAfter(err, answer.wait)
	case !slices.Contains(s.Refusing, answer.status) || aboutTLS.MatchString(answer.text):
		return 0, err
	}
	if len(batch) == 1 {
		return 0, &stream.Refusal{Seq: batch[0].Seq, Cause: err}
	}
	s.ends = slices.Insert(s.ends, 0, batch[len(batch)/2-1].Seq)
	return 0, errHalved
}
