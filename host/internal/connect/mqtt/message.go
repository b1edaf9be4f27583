package mqtt

import (
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/brume-edge/brume/host/internal/connect/mqtt/wire"
	"github.com/brume-edge/brume/host/internal/record"
	"github.com/brume-edge/brume/host/internal/stream"
)

// keptOfOversized is how much of an oversized payload is set aside, to recognise it by.
const keptOfOversized = 1 << 10

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

var errUnasked = errors.New("none of the input's topics matches; if the MQTT session holds an old subscription, run once with clean_session = true")

// onPublish adds a message to the open batch. One that is left out is still
// acknowledged in its turn, as MQTT wants acknowledgements in order.
func (r *receiver) onPublish(p wire.Packet) error {
	m, ackable, err := p.Message(r.conn.Version)
	if !ackable {
		return err
	}
	if err = errors.Join(err, r.properties.Parse(m.Properties)); err != nil {
		err = errors.New("the message's properties are malformed or too long")
	} else if size := len(m.Payload) + p.Dropped; size > r.in.maxSize {
		err = fmt.Errorf("the message has %d bytes, past the limit of %d", size, r.in.maxSize)
		m.Payload = m.Payload[:min(len(m.Payload), keptOfOversized)]
	}

	b := r.batch()
	// PUBREC lets the broker forget the message as PUBACK does, so both wait for the commit.
	b.acks = m.AppendAck(b.acks)
	// Only a resumed session has a backlog that retained messages may be queued behind.
	if m.Retain || m.QoS > 0 && r.conn.SessionPresent {
		r.stir()
	}
	route := r.routes.find(m.Topic, r.in.filters, r.handshake.known)
	if r.wanted(&m, route) {
		if err == nil && len(route.matches) == 0 {
			err = errUnasked
		}
		start := len(b.payloads)
		b.payloads = append(b.payloads, m.Payload...)
		b.messages = append(b.messages, record.Message{
			Payload: slices.Clip(b.payloads[start:]), Meta: r.meta(&m, route), Origin: record.Origin{Source: &route.source}, Err: err,
		})
		b.size += len(m.Topic) + len(m.Payload) + len(m.Properties) + len(r.properties.User)*headerSize
	}
	if len(b.messages) >= stream.MaxMessages || b.size+len(b.acks) >= stream.MaxBytes {
		r.full = append(r.full, r.seal())
	}
	return nil
}

// wanted reports whether the message is new to the pipeline, and remembers it.
func (r *receiver) wanted(m *wire.Message, route *route) bool {
	if len(route.matches) == 0 && route.retired {
		return false
	}
	memory, sum := &r.in.memory, crc32.Checksum(m.Payload, castagnoli)
	if m.QoS == 2 {
		// The checksum guards against a broker that went back to an older snapshot and reuses the number.
		whole := route.hash ^ uint64(sum)
		if before, ok := memory.unreleased[m.ID]; ok && before == whole && m.Dup {
			return false
		}
		memory.unreleased[m.ID] = whole
	}
	if !m.Retain {
		memory.live.put(route.hash, sum)
		return !r.secondCopy(route)
	}
	if r.in.skipRetained || memory.retained.has(route.hash, sum) {
		return false
	}
	// 3.1.1 cannot ask the broker not to send them again for a subscription that it has.
	if r.conn.Version == wire.V311 && slices.ContainsFunc(route.matches, func(s *subscription) bool { return s.stage == settled && !s.shared }) {
		return false
	}
	if memory.retained.put(route.hash, sum) {
		memory.unsaved = true
	}
	return !memory.live.has(route.hash, sum)
}

// secondCopy reports whether overlapping filters made the broker send this message
// for an older subscription too. The oldest is sure to have been there when it was queued.
func (r *receiver) secondCopy(route *route) bool {
	ids := r.properties.Subscriptions
	if len(route.matches) < 2 || len(ids) == 0 {
		return false
	}
	older := false
	for _, s := range route.matches {
		if slices.Contains(ids, s.id()) {
			return older && !s.shared
		}
		older = older || !s.shared && !r.handshake.refused[s]
	}
	return false
}

// headerSize is about what a record.Header takes.
const headerSize = 48

func (r *receiver) meta(m *wire.Message, route *route) record.Meta {
	local, user := route.local(m.QoS, m.Retain), r.properties.User
	if len(user) == 0 {
		return local
	}
	meta := append(make(record.Meta, 0, len(local)+len(user)), local...)
	values := make([]byte, 0, len(m.Properties))
	for _, p := range user {
		start := len(values)
		values = append(values, p.Value...)
		meta = append(meta, record.Header{Name: string(p.Name), Value: slices.Clip(values[start:])})
	}
	return meta
}
