// Package wire speaks MQTT 5 and 3.1.1 over one connection. It never
// acknowledges, resends or reconnects by itself: those belong to the commit.
//
// The paho codecs handle the packets that occur once a connection. PUBLISH and
// its acknowledgements are handled here, without allocating.
package wire

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
)

// Version is a protocol level, as CONNECT names it.
type Version byte

// The versions of MQTT.
const (
	V311 Version = 4
	V5   Version = 5
)

// Type is the kind of a packet.
type Type byte

// The types of packet.
const (
	Connect Type = iota + 1
	Connack
	Publish
	Puback
	Pubrec
	Pubrel
	Pubcomp
	Subscribe
	Suback
	Unsubscribe
	Unsuback
	Pingreq
	Pingresp
	Disconnect
)

// The protocol's own bounds on a string and on the body of a packet.
const (
	MaxString = 1<<16 - 1
	MaxBody   = 1<<28 - 1
)

const (
	readBuffer = 64 << 10
	// headroom is what a packet may hold beside its payload, and what is kept of a longer one.
	headroom = 256 << 10
)

// ErrMalformed is the error for bytes that are not MQTT.
var ErrMalformed = errors.New("the broker sent a malformed packet")

// A Packet is valid until the next one is read.
type Packet struct {
	Type  Type
	Flags byte
	Body  []byte
	// Dropped counts the bytes that were cut from the end of an oversized Body.
	Dropped int
}

// A Reader cuts a stream into packets in bounded memory.
type Reader struct {
	src     *bufio.Reader
	maxBody int
}

// NewReader returns a Reader that cuts short any packet whose payload is well past maxPayload.
func NewReader(src io.Reader, maxPayload int) *Reader {
	return &Reader{bufio.NewReaderSize(src, readBuffer), min(maxPayload, MaxBody) + headroom}
}

// Next waits for a packet.
func (r *Reader) Next() (Packet, error) {
	first, err := r.src.ReadByte()
	if err != nil {
		return Packet{}, err
	}
	size, err := binary.ReadUvarint(r.src)
	if err != nil {
		return Packet{}, err
	}
	if size > MaxBody {
		return Packet{}, ErrMalformed
	}
	p, n := Packet{Type: Type(first >> 4), Flags: first & 0xF}, int(size)
	if n <= readBuffer {
		if p.Body, err = r.src.Peek(n); err == nil {
			_, err = r.src.Discard(n)
		}
		return p, err
	}
	if n > r.maxBody {
		p.Dropped = n - headroom
	}
	p.Body = make([]byte, n-p.Dropped)
	if _, err = io.ReadFull(r.src, p.Body); err == nil {
		_, err = r.src.Discard(p.Dropped)
	}
	return p, err
}

// Ready reports whether Next would return without waiting.
func (r *Reader) Ready() bool {
	buffered, _ := r.src.Peek(r.src.Buffered())
	if len(buffered) < 2 {
		return false
	}
	size, n := binary.Uvarint(buffered[1:])
	return n > 0 && size <= uint64(len(buffered)-1-n)
}

// AppendAck appends a PUBACK, PUBREC, PUBREL or PUBCOMP that reports success.
func AppendAck(dst []byte, t Type, id uint16) []byte {
	first := byte(t) << 4
	if t == Pubrel {
		first |= 2
	}
	return append(dst, first, 2, byte(id>>8), byte(id))
}

// Ack reads a PUBACK, PUBREC, PUBREL or PUBCOMP.
func (p Packet) Ack() (id uint16, reason Reason, err error) {
	c := cursor{rest: p.Body}
	id = c.uint16()
	if len(c.rest) > 0 {
		reason = Reason(c.rest[0])
	}
	return id, reason, c.err
}

// A cursor reads the fields of a packet. After an error it returns zeros.
type cursor struct {
	rest []byte
	err  error
}

func (c *cursor) take(n int) []byte {
	if n > len(c.rest) {
		c.rest, c.err = nil, ErrMalformed
		return nil
	}
	field := c.rest[:n:n]
	c.rest = c.rest[n:]
	return field
}

func (c *cursor) uint16() uint16 {
	if b := c.take(2); len(b) == 2 {
		return binary.BigEndian.Uint16(b)
	}
	return 0
}

func (c *cursor) varint() int {
	v, n := binary.Uvarint(c.rest)
	if n <= 0 || v > MaxBody {
		c.rest, c.err = nil, ErrMalformed
		return 0
	}
	c.rest = c.rest[n:]
	return int(v)
}

func (c *cursor) string() []byte { return c.take(int(c.uint16())) }
