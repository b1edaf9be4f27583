package benthos

import (
	"bytes"
	"cmp"
	"context"
	"errors"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/format/encode"
)

// A stockOutput is a Benthos output as a stream. Benthos goes on with a batch after
// one of its messages has failed, so to keep their order it gets one at a time.
type stockOutput struct {
	*node
	config map[string]any

	encoder *encode.Encoder
	output  *service.OwnedOutput
	// broken is cancelled by an error that stops the pipeline.
	broken context.Context
}

func (n *node) newStockOutput(config map[string]any) *stockOutput {
	out := &stockOutput{node: n, config: config}
	out.broken, out.fail = context.WithCancelCause(context.Background())
	return out
}

// Open only starts the component, which connects and reconnects by itself.
func (out *stockOutput) Open(_ context.Context, resume stream.Resume) (stream.Progress, error) {
	if out.output != nil {
		return stream.Progress{}, nil
	}
	out.resume = resume
	var err error
	if out.encoder, err = encode.New(out.env.Encoding(resume.CacheDir)); err != nil {
		return stream.Progress{}, stream.Fatal(err)
	}
	out.output, err = build(out.node, service.NewOutputField, (*service.ParsedConfig).FieldOutput, out.config)
	if err == nil {
		err = out.env.Redacted(out.output.Prime())
	}
	if err != nil {
		return stream.Progress{}, stream.Fatal(err)
	}
	return stream.Progress{}, nil
}

func (out *stockOutput) Write(ctx context.Context, records []stream.Outgoing) (progress stream.Progress, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(out.broken, cancel)()
	for _, rec := range records {
		if err := out.write(ctx, rec); err != nil {
			return progress, cmp.Or(context.Cause(out.broken), err)
		}
		progress.Through = rec.Seq
	}
	return progress, nil
}

func (out *stockOutput) write(ctx context.Context, rec stream.Outgoing) error {
	id := rec.AppendID(nil, out.resume.StoreID, out.resume.Name(out.env.Node))
	payload, err := out.encoder.Message(ctx, nil, rec.Payload, id)
	if encode.IsUnfit(err) {
		return &stream.Refusal{Seq: rec.Seq, Cause: err}
	} else if err != nil {
		return err
	}
	// Benthos may hold on to a message after its write is cancelled.
	rec.Payload, rec.Key, rec.Meta = bytes.Clone(payload), bytes.Clone(rec.Key), cloneMeta(rec.Meta)
	msg := newMessage(rec.Payload, rec.Meta)
	connector.ShowKeyAndTime(msg, rec.Key, rec.Time)
	msg.MetaSetMut(stream.IDName, string(id))

	out.unsent.Store(nil)
	err = out.send(ctx, withOutgoing(msg, &rec))
	if why := out.unsent.Load(); why != nil && err == nil {
		return &stream.Refusal{Seq: rec.Seq, Cause: out.env.Redacted(*why)}
	}
	switch refusal, refused := errors.AsType[*stream.Refusal](err); {
	case err == nil:
		return nil
	case refused:
		return &stream.Refusal{Seq: rec.Seq, Cause: out.env.Redacted(refusal.Cause)}
	case ctx.Err() != nil:
		// The record is still on its way. It must not arrive after later ones.
		controlsOf(out.output).closeNow()
		_ = out.Close(ctx)
	}
	return out.env.Redacted(err)
}

func (out *stockOutput) send(ctx context.Context, msg *service.Message) error {
	if out.refusingStatuses == nil {
		return out.output.Write(ctx, msg)
	}
	msg, responses := msg.WithSyncResponseStore()
	if err := out.output.Write(ctx, msg); err != nil {
		return err
	}
	return checkResponse(responses.Read(), out.refusingStatuses)
}

// Close need not wait for anything to be sent, since Write has.
func (out *stockOutput) Close(ctx context.Context) error {
	owned := out.output
	if owned == nil {
		return nil
	}
	out.output = nil
	c := controlsOf(owned)
	defer c.closeNow()
	if !c.connected() {
		c.closeNow()
	}
	return owned.Close(ctx)
}
