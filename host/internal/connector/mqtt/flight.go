package mqtt

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/brume-edge/brume/host/internal/connector/mqtt/wire"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// maxBurst is how many bytes are composed before they are handed to the connection.
const maxBurst = 64 << 10

// A flight is one Write. It ends with nothing in flight, or with the connection.
type flight struct {
	*output
	records []stream.Outgoing
	// The records before done are delivered, those before answered have the
	// broker's answer, and those before sent are on their way.
	done, answered, sent int
	// failure is why the record at done, or else the one at sent, cannot be delivered.
	failure error
}

func (f *flight) run(ctx context.Context) error {
	timeout := f.ackTimeout << min(f.timeouts, maxDoublings)
	deadline := newDeadline(f.sender.conn, timeout)
	defer deadline.Stop()
	for {
		ended := f.collect()
		switch {
		case f.answered == f.sent && (f.failure != nil || f.sent == len(f.records)):
			return f.failure
		case ended:
			return f.cut(ctx)
		case ctx.Err() != nil:
			f.disconnect(ctx)
			return ctx.Err()
		case f.maySend() && f.pace.wait() == 0:
			f.send(ctx)
		default:
			var paced <-chan time.Time
			if f.maySend() {
				paced = time.After(f.pace.wait())
			}
			select {
			case <-f.sender.ready:
			case <-paced:
			case <-deadline.C:
				if f.collect(); f.answered < f.sent && deadline.passed(f.answered) {
					return f.withheld(ctx, timeout)
				}
			case <-ctx.Done():
			}
		}
	}
}

// withheld ends the connection, since MQTT 5 allows a resend only on a new one.
func (f *flight) withheld(ctx context.Context, timeout time.Duration) error {
	f.disconnect(ctx)
	if f.done < f.answered {
		return f.failure
	}
	f.timeouts++
	f.singlyThrough = max(f.singlyThrough, f.records[f.done].Seq)
	return fmt.Errorf("%s has not acknowledged a message to %q within %v, so it is sent again on a new connection; "+
		"if the broker throttles its clients, set max_rate to its limit", f.client.broker, f.topic(f.done), timeout)
}

func (f *flight) maySend() bool {
	if f.failure != nil || f.sent == len(f.records) {
		return false
	}
	if f.records[f.answered].Seq <= f.singlyThrough {
		return f.sent == f.answered
	}
	return f.sent-f.answered < len(f.sender.slots)
}

// send sends as many records as there is room for, in one write.
func (f *flight) send(ctx context.Context) {
	s, from := f.sender, f.sent
	limit := min(f.maxPacketSize, s.conn.MaxPacketSize)
	packets := s.packets[:0]
	for len(packets) < maxBurst && f.maySend() && f.pace.wait() == 0 {
		rec := &f.records[f.sent]
		m, err := f.composer.compose(ctx, rec)
		if size := m.Size(s.conn.Version); err == nil && size > limit {
			err = refuse(rec, "its packet has %d bytes, but %s takes at most %d", size, f.client.broker, limit)
		}
		if f.failure = err; err == nil {
			m.ID = uint16(f.sent%len(s.slots) + 1)
			packets = m.Append(packets, s.conn.Version)
			f.sent++
			f.pace.sent()
		}
	}
	if cap(packets) <= stream.MaxBytes {
		s.packets = packets
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.conn.Send(packets)
	waiting := slot{awaits: wire.FirstAnswer(f.composer.qos)}
	if f.composer.qos == 0 {
		waiting.ping = s.conn.Ping()
	}
	for i := from; i < f.sent; i++ {
		s.slots[i%len(s.slots)] = waiting
	}
}

// collect takes in the broker's answers, in the order of the records.
func (f *flight) collect() (ended bool) {
	s := f.sender
	s.mu.Lock()
	defer s.mu.Unlock()
	for ; f.answered < f.sent; f.answered++ {
		slot := s.slots[f.answered%len(s.slots)]
		switch {
		case slot.awaits != 0 || slot.ping > s.conn.Pongs():
			return s.ended
		case f.done < f.answered:
		case slot.reason.Failed():
			f.failure = f.rejected(slot.reason)
		default:
			f.done, f.timeouts = f.done+1, 0
			if slot.reason == wire.NoSubscribers && !f.composer.retain && !f.warnedNoSubscribers {
				f.warnedNoSubscribers = true
				f.env.Log.Warn("the broker dropped a message because nobody subscribes to its topic",
					"topic", f.topic(f.answered))
			}
		}
	}
	return s.ended
}

// permanent reports whether the reason lies in the message, rather than in the broker's settings or state.
func permanent(reason wire.Reason) bool {
	return reason == wire.TooLarge || reason == wire.BadTopic || reason == wire.BadPayload
}

// rejected explains why the broker would not take the record at done.
func (f *flight) rejected(reason wire.Reason) error {
	rec := &f.records[f.done]
	f.singlyThrough = max(f.singlyThrough, f.records[f.sent-1].Seq)
	if permanent(reason) {
		return refuse(rec, "%s refused the message to %q: %w", f.client.broker, f.topic(f.done), reason)
	}
	return fmt.Errorf("%s refused a message to %q: %w; the record is held until the broker takes it",
		f.client.broker, f.topic(f.done), reason)
}

// cut explains the end of the connection. A broker may refuse a message by hanging up.
func (f *flight) cut(ctx context.Context) error {
	cause := f.sender.conn.Err()
	f.disconnect(ctx)
	if f.done < f.answered {
		return f.failure
	}
	err := f.client.lost(cause)
	if f.done == f.sent {
		return err
	}
	rec := &f.records[f.done]
	// Only a record that was sent by itself can be blamed.
	alone := rec.Seq <= f.singlyThrough
	var reason wire.Reason
	switch {
	case errors.As(cause, &reason) && permanent(reason):
		if refusal := f.rejected(reason); alone {
			return refusal
		}
	case alone && hungUp(cause):
		err = fmt.Errorf("%w, or the broker will not take the message of %d bytes to %q: check its permissions, "+
			"or set max_packet_size to its limit", err, len(rec.Payload), f.topic(f.done))
	}
	f.singlyThrough = max(f.singlyThrough, rec.Seq)
	return err
}

// topic returns the topic of a record that has been sent.
func (f *flight) topic(i int) string {
	topic, _ := f.composer.template.Append(nil, &f.records[i])
	return string(topic)
}
