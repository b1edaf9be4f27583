package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/format/encode"
)

// positionVersion starts a stored position, ahead of the Reader's own bytes.
const positionVersion = 1

// A readerInput is a Reader as the runner sees an input.
type readerInput struct {
	reader    Reader
	env       connector.Env
	traits    stream.Traits
	origin    record.Origin
	connected atomic.Bool
	// pending is an error that came with the last batch.
	pending error
}

func newReaderInput(reader Reader, env connector.Env, traits stream.Traits) *readerInput {
	origin := record.Origin{Source: &record.Source{Name: env.Node, Unit: "message"}}
	return &readerInput{reader: reader, env: env, traits: traits, origin: origin}
}

func (in *readerInput) Traits() stream.Traits { return in.traits }
func (in *readerInput) Status() stream.Status { return stream.Status{Connected: in.connected.Load()} }

func (in *readerInput) Close(ctx context.Context) error { return in.env.Redacted(in.reader.Close(ctx)) }

func (in *readerInput) Start(resume stream.Resume) error {
	position := resume.Position
	if len(position) > 0 {
		if position[0] != positionVersion {
			return fmt.Errorf("the stored position has the unknown version %d; run a later Brume", position[0])
		}
		position = slices.Clone(position[1:])
	}
	return in.env.Redacted(in.reader.Start(position))
}

func (in *readerInput) Read(ctx context.Context) (stream.Delivery, error) {
	if in.pending == nil {
		var batch Batch
		batch, in.pending = in.reader.Read(ctx)
		if in.pending == nil || len(batch.Messages) > 0 || batch.Position != nil || batch.Ack != nil {
			in.connected.Store(true)
			return in.delivery(batch), nil
		}
	}
	err := in.pending
	in.pending = nil
	if err == io.EOF { //nolint:errorlint // A wrapped EOF is a connection that was cut.
		return stream.Delivery{}, io.EOF
	}
	in.connected.Store(false)
	return stream.Delivery{}, in.env.Redacted(err)
}

func (in *readerInput) delivery(batch Batch) stream.Delivery {
	d := stream.Delivery{Messages: make([]record.Message, len(batch.Messages)), Ack: batch.Ack}
	if batch.Position != nil {
		d.Position = append([]byte{positionVersion}, batch.Position...)
	}
	for i, m := range batch.Messages {
		in.origin.At++
		message := &d.Messages[i]
		message.Payload, message.Origin = m.Payload, in.origin
		if !m.Time.IsZero() {
			message.Time = m.Time.UnixNano()
		}
		if len(m.Meta) > 0 {
			for _, name := range slices.Sorted(maps.Keys(m.Meta)) {
				message.Meta = append(message.Meta, connector.LocalHeader(name, m.Meta[name]))
			}
		}
	}
	return d
}

// A writerOutput is a Writer as the runner sees an output.
type writerOutput struct {
	writer  Writer
	env     connector.Env
	resume  stream.Resume
	encoder *encode.Encoder
}

func (out *writerOutput) Close(ctx context.Context) error {
	return out.env.Redacted(out.writer.Close(ctx))
}

func (out *writerOutput) Open(_ context.Context, resume stream.Resume) (_ stream.Progress, err error) {
	if out.resume = resume; out.encoder == nil {
		out.encoder, err = encode.New(out.env.Encoding(resume.CacheDir))
	}
	return stream.Progress{}, err
}

func (out *writerOutput) Write(ctx context.Context, outgoing []stream.Outgoing) (progress stream.Progress, err error) {
	records, err := out.encode(ctx, outgoing)
	n := len(records)
	if n > 0 {
		written, writeErr := out.writer.Write(ctx, records)
		switch {
		case written < 0 || written > n || written == n && errors.As(writeErr, new(*stream.Refusal)):
			return progress, stream.Fatal(fmt.Errorf("the program's Write returned %d and %v for %d records",
				written, out.env.Redacted(writeErr), n)) //nolint:errorlint // Wrapped, it would be a refusal.
		case writeErr != nil:
			n, err = written, writeErr
		case written < n:
			n, err = written, io.ErrShortWrite
		}
	}
	if n > 0 {
		progress.Through = outgoing[n-1].Seq
	}
	if errors.As(err, new(*stream.Refusal)) {
		return progress, &stream.Refusal{Seq: outgoing[n].Seq, Cause: out.env.Redacted(err)}
	}
	return progress, out.env.Redacted(err)
}

// encode returns the records up to the first that cannot be encoded, and why that one cannot.
func (out *writerOutput) encode(ctx context.Context, outgoing []stream.Outgoing) ([]Record, error) {
	records := make([]Record, 0, len(outgoing))
	for _, rec := range outgoing {
		id := rec.AppendID(nil, out.resume.StoreID, out.resume.Name(out.env.Node))
		payload, err := out.encoder.Message(ctx, nil, rec.Payload, id)
		if encode.IsUnfit(err) {
			return records, Refuse(err)
		} else if err != nil {
			return records, err
		}
		r := Record{ID: string(id), Key: rec.Key, Payload: payload, Time: time.Unix(0, rec.Time).UTC()}
		if len(rec.Meta) > 0 {
			r.Meta = make(map[string]string, len(rec.Meta))
			for _, h := range slices.Backward(rec.Meta) {
				r.Meta[h.Name] = string(h.Value)
			}
		}
		records = append(records, r)
	}
	return records, nil
}
