package benthos

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// register adds the native components to env, for use inside n's stock component.
// With a nil n they can only be described and linted.
func register(connectors *connector.Registry, env *service.Environment, n *node) {
	// Registering fails only for a name that is not in lower case.
	for name, own := range connectors.Inputs {
		_ = env.RegisterBatchInput(name, own.Spec,
			func(c *service.ParsedConfig, r *service.Resources) (service.BatchInput, error) {
				in, err := own.New(c, n.nestedEnv(connector.KindInput, r.Label()))
				if err != nil {
					return nil, err
				}
				return &nestedInput{input: in, fail: n.fail}, in.Start(n.nestedResume(r.Label()))
			})
	}
	for name, own := range connectors.Outputs {
		_ = env.RegisterBatchOutput(name, own.Spec,
			func(c *service.ParsedConfig, r *service.Resources) (service.BatchOutput, service.BatchPolicy, int, error) {
				out, err := own.New(c, n.nestedEnv(connector.KindOutput, r.Label()))
				nested := &nestedOutput{output: out, stateless: own.Stateless, resume: n.nestedResume(r.Label())}
				return nested, service.BatchPolicy{}, 1, err
			})
	}
	for _, own := range connectors.Processors {
		_ = env.RegisterProcessor(own.Name, own.Spec,
			func(c *service.ParsedConfig, _ *service.Resources) (service.Processor, error) {
				return own.New(c, n.env)
			})
	}
}

// nestedEnv is the Env of a native component inside a stock one.
func (n *node) nestedEnv(kind connector.Kind, label string) connector.Env {
	env := n.env
	if env.Label = label; label != "" {
		env.Node += "-" + label
	}
	if kind == connector.KindOutput { // Its records have been encoded already.
		env.Fields, env.IDField = nil, ""
		if env.Format.Name != "" && env.Format.Name != record.FormatJSON {
			env.Format = record.Format{
				Name: record.FormatRaw, MaxSize: env.Format.MaxSize, MaxDepth: env.Format.MaxDepth,
			}
		}
	}
	return env
}

// nestedResume tells a labelled component from its siblings, as nestedEnv does.
func (n *node) nestedResume(label string) stream.Resume {
	resume := n.resume
	resume.Renew = nil // The components of one node share an identity, so none can change it alone.
	if label != "" {
		resume.FirstName = resume.Name(n.env.Node) + "-" + label
	}
	return resume
}

// A nestedInput is a native input as a Benthos input.
type nestedInput struct {
	input stream.Input
	fail  func(error)

	mu sync.Mutex
	// waiting holds the deliveries that are not yet acknowledged, oldest first.
	// Benthos answers in any order, and an input needs its acks in order.
	waiting []*pendingAck
}

type pendingAck struct {
	ack    func()
	stored bool
}

// Connect has nothing to do, since Read connects.
func (in *nestedInput) Connect(context.Context) error   { return nil }
func (in *nestedInput) Close(ctx context.Context) error { return in.input.Close(ctx) }

func (in *nestedInput) ReadBatch(ctx context.Context) (service.MessageBatch, service.AckFunc, error) {
	for {
		d, err := in.input.Read(ctx)
		switch {
		case errors.Is(err, io.EOF):
			return nil, nil, service.ErrEndOfInput
		case stream.IsFatal(err):
			in.fail(err)
			return nil, nil, service.ErrEndOfInput
		case err != nil:
			return nil, nil, err
		}
		batch := make(service.MessageBatch, len(d.Messages))
		for i, m := range d.Messages {
			batch[i] = toBenthos(m)
		}
		if d.Release != nil {
			d.Release()
		}
		r := &pendingAck{ack: d.Ack}
		in.mu.Lock()
		in.waiting = append(in.waiting, r)
		in.mu.Unlock()
		if len(batch) == 0 {
			in.settle(r)
			continue
		}
		// A refusal comes only as the pipeline stops. No later ack is then sent, so the sender repeats them all.
		return batch, func(_ context.Context, refusal error) error {
			if refusal == nil {
				in.settle(r)
			}
			return nil
		}, nil
	}
}

func (in *nestedInput) settle(r *pendingAck) {
	in.mu.Lock()
	defer in.mu.Unlock()
	r.stored = true
	for len(in.waiting) > 0 && in.waiting[0].stored {
		if ack := in.waiting[0].ack; ack != nil {
			ack()
		}
		in.waiting = in.waiting[1:]
	}
}

// toBenthos copies a message, since its input may use the memory again.
func toBenthos(m record.Message) *service.Message {
	rec := record.Record{Payload: m.Payload, Layout: m.Layout}
	payload, err := rec.Bytes()
	if err != nil {
		payload, m.Err = m.Payload, err
	}
	m.Payload, m.Layout, m.Meta = bytes.Clone(payload), nil, cloneMeta(m.Meta)
	return withIncoming(newMessage(m.Payload, m.Meta), &m)
}

// A nestedOutput is a native output as a Benthos output.
type nestedOutput struct {
	output    stream.Output
	stateless bool
	resume    stream.Resume
	open      bool
	through   uint64
}

// Connect leaves connecting to WriteBatch. Benthos would retry here for ever, and a fallback never be used.
func (out *nestedOutput) Connect(context.Context) error   { return nil }
func (out *nestedOutput) Close(ctx context.Context) error { return out.output.Close(ctx) }

// WriteBatch passes on the very records that the stock output was given. The check has made sure that no
// processor is in between, unless the output is stateless.
func (out *nestedOutput) WriteBatch(ctx context.Context, batch service.MessageBatch) error {
	records := make([]stream.Outgoing, len(batch))
	for i, msg := range batch {
		rec := outgoing(msg)
		if out.stateless {
			payload, err := appendPayload([]byte{}, msg)
			if err != nil {
				return err
			}
			rec = &stream.Outgoing{Seq: out.through + uint64(i) + 1, Payload: payload}
		}
		if rec == nil {
			return stream.Fatal(errors.New("a component made a new message, which Brume's own outputs cannot take"))
		}
		records[i] = *rec
	}
	if !out.open {
		progress, err := out.output.Open(ctx, out.resume)
		if err != nil {
			return err
		}
		out.open = true
		out.remember(progress)
	}
	records = slices.DeleteFunc(records, func(rec stream.Outgoing) bool { return rec.Seq <= out.through })
	if len(records) == 0 {
		return nil
	}
	progress, err := out.output.Write(ctx, records)
	if errors.Is(err, stream.ErrStoreFirst) {
		out.remember(progress)
		progress, err = out.output.Write(ctx, records)
	}
	out.remember(progress)
	_, refused := errors.AsType[*stream.Refusal](err)
	out.open = err == nil || refused
	return err
}

// remember keeps progress for the next Open. It has no place in the commit, so it lasts for this run only.
func (out *nestedOutput) remember(progress stream.Progress) {
	out.through = max(out.through, progress.Through)
	if progress.Position != nil {
		out.resume.Position = progress.Position
	}
}
