package abi

import (
	"encoding/binary"
	"errors"
)

var le = binary.LittleEndian

// The kinds of an encoded value. The first seven are those of record.Kind.
const (
	kindMissing byte = iota
	kindNull
	kindBool
	kindInt
	kindFloat
	kindText
	kindJSON
	kindTime
	kindBytes
	kindList
	kindTable
	kindEnd
)

// The flags of an item of metadata.
const (
	metaLocal = 1 << iota
	metaNull
)

var errCutShort = errors.New("it is cut short")

// A reader takes a guest's bytes apart. After the first error it is empty and yields zeros.
// It moves an index rather than a slice, which would cost a write barrier at each step.
type reader struct {
	data  []byte
	at    int
	err   error
	cache nameCache
}

func (r *reader) left() int { return len(r.data) - r.at }

func (r *reader) fail(err error) {
	if r.at = len(r.data); r.err == nil {
		r.err = err
	}
}

// has says whether n bytes are left, and fails if not.
func (r *reader) has(n int) bool {
	if uint(n) > uint(r.left()) {
		r.fail(errCutShort)
		return false
	}
	return true
}

func (r *reader) u8() byte {
	if !r.has(1) {
		return 0
	}
	r.at++
	return r.data[r.at-1]
}

func (r *reader) u32() uint32 {
	if !r.has(4) {
		return 0
	}
	r.at += 4
	return le.Uint32(r.data[r.at-4:])
}

func (r *reader) i64() int64 {
	if !r.has(8) {
		return 0
	}
	r.at += 8
	return int64(le.Uint64(r.data[r.at-8:]))
}

func (r *reader) str() []byte {
	n := int(r.u32())
	if !r.has(n) {
		return nil
	}
	r.at += n
	return r.data[r.at-n : r.at : r.at]
}

// skip passes over the next byte if it is b, and says whether it did.
func (r *reader) skip(b byte) bool {
	if r.at == len(r.data) || r.data[r.at] != b {
		return false
	}
	r.at++
	return true
}

func appendStr[T string | []byte](dst []byte, s T) []byte {
	return append(le.AppendUint32(dst, uint32(len(s))), s...)
}

func appendText[T string | []byte](dst []byte, s T) []byte {
	return appendStr(append(dst, kindText), s)
}

// appendWord appends a value whose body is eight bytes.
func appendWord(dst []byte, kind byte, bits uint64) []byte {
	return le.AppendUint64(append(dst, kind), bits)
}

// maxIdleBuffer bounds the scratch memory that one large call leaves behind.
const maxIdleBuffer = 4 << 20

// recycle empties a buffer, and lets it go if it is far larger than its last use needed.
func recycle(buf []byte) []byte {
	if cap(buf) > maxIdleBuffer && len(buf) < cap(buf)/4 {
		return nil
	}
	return buf[:0]
}
