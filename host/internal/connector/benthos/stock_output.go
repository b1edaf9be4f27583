package benthos

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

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
	parsed, err := out.parseField(service.NewOutputField(holder), out.config)
	if err == nil {
		out.output, err = parsed.FieldOutput(holder)
	}
	if err == nil {
		err = out.output.Prime()
	}
	if err != nil {
		return stream.Progress{}, stream.Fatal(out.env.Redacted(cause(err)))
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
	err = out.output.Write(ctx, withOutgoing(msg, &rec))
	if why := out.unsent.Load(); why != nil && err == nil {
		return &stream.Refusal{Seq: rec.Seq, Cause: out.env.Redacted(*why)}
	}
	switch refusal, refused := errors.AsType[*stream.Refusal](err); {
	case err == nil:
		return nil
	case refused:
		return &stream.Refusal{Seq: rec.Seq, Cause: refusal.Cause}
	case out.givesUp(err):
		return &stream.Refusal{Seq: rec.Seq, Cause: out.env.Redacted(err)}
	case ctx.Err() != nil:
		// The record is still on its way. It must not arrive after later ones.
		controlsOf(out.output).closeNow()
		_ = out.Close(ctx)
	}
	return out.env.Redacted(err)
}

// httpStatus finds the status in an error of http_client, whose type is internal to Benthos.
var httpStatus = regexp.MustCompile(`HTTP request returned unexpected response code \((\d+)\)`)

// givesUp reports whether err has a status in http_client's drop_on. Benthos itself only ends its own retries for
// those.
func (out *stockOutput) givesUp(err error) bool {
	options, _ := out.config["http_client"].(map[string]any)
	statuses, _ := options["drop_on"].([]any)
	match := httpStatus.FindStringSubmatch(err.Error())
	return match != nil && slices.ContainsFunc(statuses, func(status any) bool {
		return fmt.Sprint(status) == match[1]
	})
}

// Close need not wait for anything to be sent, since Write has.
func (out *stockOutput) Close(ctx context.Context) error {
	output := out.output
	if output == nil {
		return nil
	}
	out.output = nil
	c := controlsOf(output)
	defer c.closeNow()
	if !c.connected() {
		c.closeNow()
	}
	return output.Close(ctx)
}
