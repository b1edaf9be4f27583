package channel

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/brume-edge/brume/host/internal/connector/kafka"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

const (
	// kafkaFill is well within Kafka's default limit. An output starts at kafkaLeast, which suits a slow link.
	kafkaFill, kafkaLeast = 512 << 10, 8 << 10
	// quickAppend is how soon a message must be stored for the next to be larger.
	quickAppend = 2 * time.Second
	// endCheckEvery is how often an input whose senders have ended looks whether it has read the whole topic.
	endCheckEvery = 50 * time.Millisecond
)

// A kafkaOutput appends one message at a time, so that none can overtake one that fails.
type kafkaOutput struct {
	packer
	topic *kafka.Log
	// batchBytes is how many bytes of payload the link is trusted with at once.
	batchBytes int
}

func (out *kafkaOutput) Open(ctx context.Context, resume stream.Resume) (stream.Progress, error) {
	if err := out.resume(resume); err != nil {
		return stream.Progress{}, err
	}
	out.batchBytes = kafkaLeast
	return stream.Progress{}, out.topic.Create(ctx)
}

func (out *kafkaOutput) Write(ctx context.Context, records []stream.Outgoing) (progress stream.Progress, err error) {
	for len(records) > 0 {
		after := progress.Through
		if after == 0 {
			after = out.before(records[0].Seq)
		}
		most := 1
		for size := len(records[0].Payload); most < len(records) && size < out.batchBytes; most++ {
			size += len(records[most].Payload)
		}
		message, n, err := out.pack(after, records[:most])
		if err != nil {
			progress.Position = out.skipRefused(after, records[0].Seq)
			return progress, err
		}
		started := time.Now()
		switch err := out.topic.Append(ctx, message); {
		case kafka.TooLarge(err):
			out.tooLarge(message, records[:n], err)
			continue
		case err != nil:
			return progress, err
		case time.Since(started) < quickAppend:
			out.batchBytes = min(max(out.batchBytes, 2*len(message)), kafkaFill)
		}
		progress.Through, records = records[n-1].Seq, records[n:]
	}
	return progress, nil
}

func (out *kafkaOutput) Close(context.Context) error {
	out.topic.Close()
	return nil
}

// A kafkaInput reads the topic with a kafka input, whose position it keeps within its own.
type kafkaInput struct {
	*senderTable
	topic      *kafka.Log
	reader     stream.Input
	acceptGaps bool
	// gap stops the pipeline once what came before it has been delivered.
	gap error
}

func (in *kafkaInput) Traits() stream.Traits { return stream.Traits{Replayable: true, Channel: true} }

func (in *kafkaInput) Start(resume stream.Resume) (err error) {
	var grown bool
	if resume.Position, grown, err = in.load(resume.Position); err != nil {
		return err
	}
	if grown { // The topic is read again for what was passed over. The rest will be repeats.
		resume.Position = nil
	}
	if resume.Position == nil {
		for _, s := range in.senders {
			in.rereadTo = max(in.rereadTo, s.next)
		}
	}
	return in.reader.Start(resume)
}

func (in *kafkaInput) Read(ctx context.Context) (stream.Delivery, error) {
	if in.gap != nil {
		return stream.Delivery{}, in.gap
	}
	if d, changed := in.changedSenders(); changed {
		return d, nil
	}
	read, err := in.fetch(ctx)
	if err != nil {
		return stream.Delivery{}, err
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	b := newBatch()
	for i := 0; i < len(read.Messages) && in.gap == nil; i++ {
		m := &read.Messages[i]
		if in.gap = in.receive(b, m); m.Origin.At+1 >= in.rereadTo {
			in.rereadTo = 0
		}
	}
	d := b.seal(read.Release)
	if in.gap != nil { // The next run reads the topic from its start, and drops what it has.
		read.Position = nil
	}
	d.Position = in.position(read.Position)
	return d, nil
}

// fetch returns io.EOF if every sender has ended and the topic holds nothing more.
func (in *kafkaInput) fetch(ctx context.Context) (stream.Delivery, error) {
	for {
		switch status := in.reader.Status(); {
		case !status.Connected:
			if err := in.topic.Create(ctx); err != nil {
				return stream.Delivery{}, err
			}
			return in.reader.Read(ctx)
		case len(in.reported) > 0:
			return in.reader.Read(ctx)
		case len(status.Behind) == 0:
			return stream.Delivery{}, io.EOF
		}
		brief, cancel := context.WithTimeout(ctx, endCheckEvery)
		d, err := in.reader.Read(brief)
		if cancel(); ctx.Err() != nil || !errors.Is(err, context.DeadlineExceeded) {
			return d, err
		}
	}
}

func (in *kafkaInput) receive(b *batch, m *record.Message) error {
	s, h, items := in.open(m.Payload, m.Origin)
	if s == nil || h.verb != data {
		return nil
	}
	// Runs are forgotten in time, so when the topic is read again it is the offset that tells a repeat.
	if offset := m.Origin.At; offset < in.rereadTo && offset < s.next {
		return nil
	}
	// An earlier run's records still count, once each, but only a new run becomes the current one.
	r := s.find(h.store)
	last := s.reached(h)
	if r != nil {
		last = r.last
	}
	if h.after > last && last > 0 && !in.acceptGaps {
		return stream.Fatal(fmt.Errorf("%s: records %d to %d of sender %q are not in the topic; "+
			"to go on without them, set accept_gaps = true on this input",
			m.Origin, last+1, h.after, s.name))
	}
	if r == nil {
		r = in.begin(s, h)
	}
	switch {
	case h.after <= last:
	case last == 0:
		in.skip(s, r, h.after, "the topic did not hold the earlier ones when this input first read it")
	default:
		in.skip(s, r, h.after, "the topic lacks the ones before, and accept_gaps is set")
	}
	b.take(r, items)
	s.next = m.Origin.At + 1
	return nil
}

func (in *kafkaInput) Status() stream.Status {
	status := in.reader.Status()
	if len(status.Behind) > 0 { // What is unread may be any sender's.
		in.mu.Lock()
		defer in.mu.Unlock()
		status.Behind = in.live()
	}
	return status
}

func (in *kafkaInput) Close(ctx context.Context) error { return in.reader.Close(ctx) }
