package mqtt

import (
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/brume-edge/brume/host/internal/connector/mqtt/wire"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// oversizedPrefix is how much of an oversized payload is set aside, to recognise it by.
const oversizedPrefix = 1 << 10

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

var errUnasked = errors.New("none of the input's topics matches; " +
	"if the MQTT session holds an old subscription, run once with clean_session = true")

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
		m.Payload = m.Payload[:min(len(m.Payload), oversizedPrefix)]
	}

	if r.open != nil && r.open.bare {
		r.full = append(r.full, r.seal())
	}
	if m.Retain {
		r.noteEvent()
	}
	route := r.routes.find(m.Topic, r.in.filters, r.handshake.known)
	sum := crc32.Checksum(m.Payload, castagnoli)
	first := m.QoS == 0 || r.admit(&m, receiptSum(r.session, route.hash, sum, r.properties.User))
	b := r.batch()
	if first && r.wanted(&m, route, sum) {
		if err == nil && len(route.matches) == 0 {
			err = errUnasked
		}
		start := len(b.payloads)
		b.payloads = append(b.payloads, m.Payload...)
		b.messages = append(b.messages, record.Message{
			Payload: slices.Clip(b.payloads[start:]), Meta: r.meta(&m, route),
			Origin: record.Origin{Source: &route.source}, Err: err,
		})
		b.size += len(m.Topic) + len(m.Payload) + len(m.Properties) + len(r.properties.User)*headerSize
	}
	if len(b.messages) >= stream.MaxMessages || b.size+len(b.answers) >= r.in.batchBytes {
		r.full = append(r.full, r.seal())
	}
	return nil
}

// wanted reports whether the message is new to the pipeline, and remembers it.
func (r *receiver) wanted(m *wire.Message, route *route, sum uint32) bool {
	if len(route.matches) == 0 && route.retired {
		return false
	}
	memory := &r.in.memory
	if !m.Retain {
		memory.live.put(route.hash, sum)
		// Until the subscription is settled, the next run asks for its retained messages again.
		// The broker may by then have retained this one.
		if r.handshake.settling && !r.in.skipRetained && !r.in.client.hello.Clean &&
			slices.ContainsFunc(route.matches, isAsked) {
			key := liveKey(route.hash)
			memory.unsaved = !memory.retained.has(key, sum) && memory.retained.put(key, sum) || memory.unsaved
		}
		return !r.secondCopy(route)
	}
	if r.in.skipRetained || memory.retained.has(route.hash, sum) {
		return false
	}
	// 3.1.1 cannot ask the broker not to send them again for a subscription that it has.
	if r.conn.Version == wire.V311 && slices.ContainsFunc(route.matches, r.handshake.hadRetained) {
		return false
	}
	if memory.retained.put(route.hash, sum) {
		memory.unsaved = true
	}
	return !memory.live.has(route.hash, sum) && !memory.retained.has(liveKey(route.hash), sum)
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
