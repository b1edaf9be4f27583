package benthos

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// errNotStored is the answer to a sender whose message was read but never committed.
var errNotStored = errors.New("the pipeline is stopping, and has not stored this message")

// A stockInput is a Benthos input as a stream. Benthos hands over messages one by
// one, so a goroutine gathers them while the pipeline is busy with the last ones.
type stockInput struct {
	*node
	config map[string]any
	finite bool

	input    *service.OwnedInput
	controls atomic.Pointer[controls]
	life     context.Context
	stop     context.CancelFunc
	gathered sync.WaitGroup
	// arrived and taken wake Read and the gatherer.
	arrived, taken chan struct{}

	mu    sync.Mutex
	ready *pendingBatch
	// unanswered holds the batches that have been read and not acknowledged.
	unanswered map[*pendingBatch]bool
	// end is why no more will come.
	end error
}

// A pendingBatch is the messages of one Delivery, and how to answer their senders.
type pendingBatch struct {
	messages []record.Message
	size     int
	acks     []service.AckFunc
}

func (in *stockInput) Traits() stream.Traits { return stream.Traits{Finite: in.finite} }

func (in *stockInput) Start(resume stream.Resume) (err error) {
	in.arrived, in.taken = make(chan struct{}, 1), make(chan struct{}, 1)
	in.ready, in.unanswered = new(pendingBatch), map[*pendingBatch]bool{}
	in.resume, in.fail = resume, in.finish
	in.input, err = build(in.node, service.NewInputField, (*service.ParsedConfig).FieldInput, in.config)
	if err != nil {
		return err
	}
	in.controls.Store(new(controlsOf(in.input)))
	in.life, in.stop = context.WithCancel(context.Background())
	in.gathered.Go(func() { in.gather(in.life) })
	return nil
}

func (in *stockInput) gather(ctx context.Context) {
	origin := record.Origin{Source: &record.Source{Name: in.env.Node, Unit: "message"}}
	for {
		batch, ack, err := in.input.ReadBatch(ctx)
		if err != nil {
			in.finish(io.EOF)
			return
		}
		messages, size := make([]record.Message, len(batch)), 0
		for i, msg := range batch {
			origin.At++
			messages[i] = fromBenthos(msg, origin)
			size += len(messages[i].Payload)
		}
		in.mu.Lock()
		p := in.ready
		p.messages, p.size, p.acks = append(p.messages, messages...), p.size+size, append(p.acks, ack)
		in.mu.Unlock()
		chans.Nudge(in.arrived)
		for in.full() {
			select {
			case <-in.taken:
			case <-ctx.Done():
				return
			}
		}
	}
}

func (in *stockInput) full() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return max(len(in.ready.messages), len(in.ready.acks)) >= stream.MaxMessages || in.ready.size >= stream.MaxBytes
}

func (in *stockInput) finish(why error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.end == nil {
		in.end = why
	}
	chans.Nudge(in.arrived)
}

// fromBenthos converts a message. The metadata that a stock input adds is local, so no output sends it on.
func fromBenthos(msg *service.Message, origin record.Origin) record.Message {
	m := record.Message{Origin: origin}
	nested := incoming(msg)
	if nested != nil {
		m = *nested
	}
	unchanged, added := changedMeta(msg, m.Meta)
	for i := range added {
		added[i].Local = true
	}
	m.Meta = append(added, unchanged...)
	if nested == nil || !untouched(msg, nested.Payload, nil) {
		var err error
		if m.Payload, err = appendPayload([]byte{}, msg); err != nil {
			m.Err = err
		}
	}
	if err := msg.GetError(); err != nil {
		m.Err = err
	}
	return m
}

func (in *stockInput) Read(ctx context.Context) (stream.Delivery, error) {
	for {
		p, end := in.take()
		if p != nil {
			chans.Nudge(in.taken)
			return stream.Delivery{Messages: p.messages, Ack: func() { in.answer(context.Background(), p, nil) }}, nil
		}
		if end != nil {
			return stream.Delivery{}, end
		}
		select {
		case <-in.arrived:
		case <-ctx.Done():
			return stream.Delivery{}, ctx.Err()
		}
	}
}

func (in *stockInput) take() (p *pendingBatch, end error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if len(in.ready.acks) == 0 {
		return nil, in.end
	}
	p, in.ready = in.ready, new(pendingBatch)
	in.unanswered[p] = true
	return p, nil
}

// answer tells the senders of a batch the outcome, once.
func (in *stockInput) answer(ctx context.Context, p *pendingBatch, outcome error) {
	in.mu.Lock()
	due := in.unanswered[p]
	delete(in.unanswered, p)
	in.mu.Unlock()
	if due {
		for _, ack := range p.acks {
			_ = ack(ctx, outcome) // Benthos logs an ack that fails, and the sender then repeats itself.
		}
	}
}

func (in *stockInput) Status() stream.Status {
	c := in.controls.Load()
	if c == nil {
		return stream.Status{}
	}
	status := stream.Status{Connected: c.connected()}
	in.mu.Lock()
	defer in.mu.Unlock()
	if len(in.ready.messages) > 0 {
		status.Behind = []string{""}
	}
	return status
}

// Close refuses the messages that were never acknowledged, since Benthos would wait for them.
func (in *stockInput) Close(ctx context.Context) error {
	c := in.controls.Swap(nil)
	if c == nil {
		return nil
	}
	in.stop()
	in.gathered.Wait()
	_ = in.input.Close(in.life) // As that context has ended, this stops the input without waiting for it.
	_, _ = in.take()            // What was never read joins the unanswered.
	in.mu.Lock()
	unanswered := slices.Collect(maps.Keys(in.unanswered))
	in.mu.Unlock()
	for _, p := range unanswered {
		in.answer(ctx, p, errNotStored)
	}
	// An input that holds others may have more messages on their way out.
	for {
		_, ack, err := in.input.ReadBatch(ctx)
		if err != nil {
			break
		}
		_ = ack(ctx, errNotStored)
	}
	defer c.closeNow()
	return in.input.Close(ctx)
}
