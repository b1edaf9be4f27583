package actor

import (
	"encoding/binary"
	"unsafe"
)

// This file mirrors sdk/abi.md. A batch is read in place, through these structs.

var (
	le = binary.LittleEndian
	be = binary.BigEndian
)

type span struct{ offset, length uint32 }

type wireHeader struct {
	keys, records span
	now           Time
	cursor, flags uint32
}

// A wireKey is followed by a span for each keyed value.
type wireKey struct {
	key, timers span
	watermark   Time
	version, _  uint32
}

type wireTimer struct {
	time      Time
	id, clock uint32
}

// A wireRecord is followed by a wireField for each field.
type wireRecord struct {
	key, source              uint32
	time, watermark, arrival Time
	payload, metadata        span
}

type wireField struct {
	kind, length uint32
	bits         uint64
}

// field returns a field by its ordinal, which counts from 1.
func (r *wireRecord) field(ordinal uint32) *wireField {
	const before = unsafe.Sizeof(wireRecord{}) - unsafe.Sizeof(wireField{})
	return (*wireField)(unsafe.Add(unsafe.Pointer(r), before+uintptr(ordinal)*unsafe.Sizeof(wireField{})))
}

func appendStr(dst []byte, s string) []byte {
	return append(le.AppendUint32(dst, uint32(len(s))), s...)
}

func cutStr(b []byte) (str, rest []byte) {
	end := 4 + le.Uint32(b)
	return b[4:end:end], b[end:]
}

// stringOf and bytesOf convert without copying, for callees that neither keep nor change the result.
func stringOf(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
func bytesOf(s string) []byte  { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// An arena copies short texts out of buffers that get overwritten, at one
// allocation for hundreds. It never reuses memory, so a copy may be kept for good.
type arena struct{ chunk []byte }

const arenaChunk = 4096

func (a *arena) bytes(b []byte) []byte {
	if len(b) > arenaChunk/4 || len(b) == 0 {
		return append([]byte{}, b...)
	}
	if len(b) > cap(a.chunk)-len(a.chunk) {
		a.chunk = make([]byte, 0, arenaChunk)
	}
	start := len(a.chunk)
	a.chunk = append(a.chunk, b...)
	return a.chunk[start:len(a.chunk):len(a.chunk)]
}

func (a *arena) string(b []byte) string { return stringOf(a.bytes(b)) }
