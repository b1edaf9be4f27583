package wire

import (
	"encoding/binary"
	"math/bits"

	"github.com/eclipse/paho.golang/packets"
)

// A Message is the content of a PUBLISH.
type Message struct {
	Topic, Payload []byte
	// Properties holds the MQTT 5 properties as they are encoded.
	Properties  []byte
	ID          uint16
	QoS         byte
	Retain, Dup bool
}

// Message reads a PUBLISH. If only the properties are at fault, the rest is
// returned with the error, so that the message can still be acknowledged.
func (p Packet) Message(v Version) (m Message, ackable bool, err error) {
	c := cursor{rest: p.Body}
	m = Message{Topic: c.string(), QoS: p.Flags >> 1 & 3, Retain: p.Flags&1 != 0, Dup: p.Flags&8 != 0}
	if m.QoS > 0 {
		m.ID = c.uint16()
	}
	if c.err != nil || m.QoS > 2 {
		return Message{}, false, ErrMalformed
	}
	if v == V5 {
		m.Properties = c.take(c.varint())
	}
	m.Payload = c.rest
	return m, true, c.err
}

// AppendAck appends the first answer that the message's QoS calls for, if any.
func (m *Message) AppendAck(dst []byte) []byte {
	if m.QoS == 0 {
		return dst
	}
	return AppendAck(dst, FirstAnswer(m.QoS), m.ID)
}

// FirstAnswer returns what a message of a QoS awaits, which at QoS 0 is 0.
func FirstAnswer(qos byte) Type { return [...]Type{0, Puback, Pubrec}[qos] }

// Size returns the length of the whole packet.
func (m *Message) Size(v Version) int {
	body := m.bodySize(v)
	return 1 + varintSize(body) + body
}

func (m *Message) bodySize(v Version) int {
	n := 2 + len(m.Topic) + len(m.Payload)
	if m.QoS > 0 {
		n += 2
	}
	if v == V5 {
		n += varintSize(len(m.Properties)) + len(m.Properties)
	}
	return n
}

func varintSize(n int) int { return (bits.Len(uint(n)|1) + 6) / 7 }

// Append appends the packet. The caller has checked its Size and the length of its Topic.
func (m *Message) Append(dst []byte, v Version) []byte {
	first := byte(Publish)<<4 | m.QoS<<1
	if m.Retain {
		first |= 1
	}
	if m.Dup {
		first |= 8
	}
	dst = binary.AppendUvarint(append(dst, first), uint64(m.bodySize(v)))
	dst = appendString(dst, m.Topic)
	if m.QoS > 0 {
		dst = binary.BigEndian.AppendUint16(dst, m.ID)
	}
	if v == V5 {
		dst = append(binary.AppendUvarint(dst, uint64(len(m.Properties))), m.Properties...)
	}
	return append(dst, m.Payload...)
}

func appendString(dst, text []byte) []byte {
	return append(binary.BigEndian.AppendUint16(dst, uint16(len(text))), text...)
}

// AppendUserProperty appends one to encoded properties. Neither part is longer than MaxString.
func AppendUserProperty(dst, name, value []byte) []byte {
	return appendString(appendString(append(dst, packets.PropUser), name), value)
}

// Properties are those of a PUBLISH that Brume uses.
type Properties struct {
	User []UserProperty
	// Subscriptions identifies the subscriptions that this copy of the message was sent for.
	Subscriptions []int
}

// A UserProperty points into its packet.
type UserProperty struct{ Name, Value []byte }

// Parse replaces p's content with the encoded properties, and keeps its memory.
func (p *Properties) Parse(encoded []byte) error {
	p.User, p.Subscriptions = p.User[:0], p.Subscriptions[:0]
	c := cursor{rest: encoded}
	for len(c.rest) > 0 {
		switch c.take(1)[0] {
		case packets.PropUser:
			p.User = append(p.User, UserProperty{c.string(), c.string()})
		case packets.PropSubscriptionIdentifier:
			p.Subscriptions = append(p.Subscriptions, c.varint())
		case packets.PropPayloadFormat:
			c.take(1)
		case packets.PropTopicAlias:
			c.take(2)
		case packets.PropMessageExpiry:
			c.take(4)
		case packets.PropContentType, packets.PropResponseTopic, packets.PropCorrelationData:
			c.string()
		default:
			c.rest, c.err = nil, ErrMalformed
		}
	}
	if c.err != nil {
		p.User, p.Subscriptions = p.User[:0], p.Subscriptions[:0]
	}
	return c.err
}
