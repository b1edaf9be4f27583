// Package ua is a client for the reading half of OPC UA's binary protocol over TCP. It has no goroutines: each call
// sends one request and waits for its answer. "Part 4" and "Part 6" in comments are those of the specification.
package ua

import (
	"encoding/binary"
	"errors"
	"math"
	"time"
)

// maxDepth bounds how deep values nest, and the dimensions of an array.
const maxDepth = 32

var errMalformed = errors.New("the server sent a malformed message")

// A writer builds a message in the encoding of Part 6, 5.2.
type writer []byte

func (w writer) u8(n byte) writer    { return append(w, n) }
func (w writer) u16(n uint16) writer { return binary.LittleEndian.AppendUint16(w, n) }
func (w writer) u32(n uint32) writer { return binary.LittleEndian.AppendUint32(w, n) }
func (w writer) u64(n uint64) writer { return binary.LittleEndian.AppendUint64(w, n) }
func (w writer) count(n int) writer  { return w.u32(uint32(n)) }
func (w writer) null() writer        { return w.u32(math.MaxUint32) }

func (w writer) millis(d time.Duration) writer { return w.u64(math.Float64bits(d.Seconds() * 1000)) }
func (w writer) text(s string) writer          { return w.bytes([]byte(s)) }

func (w writer) bytes(b []byte) writer {
	if len(b) == 0 {
		return w.null()
	}
	return append(w.count(len(b)), b...)
}

// object writes an ExtensionObject.
func (w writer) object(kind uint32, body writer) writer {
	return w.node(Standard(kind)).u8(1).bytes(body)
}
func (w writer) noObject() writer { return w.node(NodeID{}).u8(0) }

// A DateTime counts ticks of 100 ns from 1601.
const unixEpochTicks = 116444736000000000

func (w writer) time(t time.Time) writer { return w.u64(uint64(t.UnixNano()/100 + unixEpochTicks)) }

// A reader takes a message apart. Once that has proved malformed, it returns zeros. What it returns is part of the
// message or no larger, so no length in a message can make it allocate.
type reader struct {
	rest []byte
	err  error
}

func (r *reader) fail() { r.rest, r.err = nil, errMalformed }

func (r *reader) take(n int) []byte {
	if n > len(r.rest) {
		r.fail()
		return make([]byte, n)
	}
	taken := r.rest[:n:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) u8() byte    { return r.take(1)[0] }
func (r *reader) u16() uint16 { return binary.LittleEndian.Uint16(r.take(2)) }
func (r *reader) u32() uint32 { return binary.LittleEndian.Uint32(r.take(4)) }
func (r *reader) u64() uint64 { return binary.LittleEndian.Uint64(r.take(8)) }

// count reads the length of an array or a string, each of whose items takes at least a byte. Null is 0.
func (r *reader) count() int {
	n := int(int32(r.u32()))
	if n > len(r.rest) {
		r.fail()
		return 0
	}
	return max(n, 0)
}

// each calls read for each item of an array.
func (r *reader) each(read func()) {
	for n := r.count(); n > 0 && r.err == nil; n-- {
		read()
	}
}

func (r *reader) bytes() []byte  { return r.take(r.count()) }
func (r *reader) text() string   { return string(r.bytes()) }
func (r *reader) skipTexts()     { r.each(func() { r.bytes() }) }
func (r *reader) status() Status { return Status(r.u32()) }

// millis reads a Duration, and takes one that is not between 0 and a day as the nearer of those.
func (r *reader) millis() time.Duration {
	if ms := math.Float64frombits(r.u64()); ms > 0 {
		return time.Duration(min(ms, 24*3600*1000) * float64(time.Millisecond))
	}
	return 0
}

// time reads a DateTime as nanoseconds since 1970. It returns 0 for one that is unset, earlier, or after 2262.
func (r *reader) time() int64 {
	ticks := r.u64()
	if ticks <= unixEpochTicks || ticks-unixEpochTicks > math.MaxInt64/100 {
		return 0
	}
	return int64(ticks-unixEpochTicks) * 100
}

// localized reads a LocalizedText, without its locale.
func (r *reader) localized() (text []byte) {
	mask := r.u8()
	if mask&1 != 0 {
		r.bytes()
	}
	if mask&2 != 0 {
		text = r.bytes()
	}
	return text
}

// qualified reads a QualifiedName, without its namespace.
func (r *reader) qualified() []byte {
	r.u16()
	return r.bytes()
}

// object reads an ExtensionObject.
func (r *reader) object() (kind NodeID, body []byte) {
	if kind = r.node(); r.u8() != 0 {
		body = r.bytes()
	}
	return kind, body
}

// skipDiagnostics passes over a DiagnosticInfo and those inside it.
func (r *reader) skipDiagnostics() {
	for inner := true; inner; {
		mask := r.u8()
		for _, index := range []byte{0x01, 0x02, 0x04, 0x08} {
			if mask&index != 0 {
				r.u32()
			}
		}
		if mask&0x10 != 0 {
			r.bytes()
		}
		if mask&0x20 != 0 {
			r.u32()
		}
		inner = mask&0x40 != 0
	}
}
