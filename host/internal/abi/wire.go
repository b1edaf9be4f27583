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
type reader struct {
	rest []byte
	err  error
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.rest, r.err = nil, err
	}
}

func (r *reader) take(n uint32) []byte {
	if uint64(n) > uint64(len(r.rest)) {
		r.fail(errCutShort)
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

func (r *reader) u8() byte {
	if b := r.take(1); b != nil {
		return b[0]
	}
	return 0
}

func (r *reader) u32() uint32 {
	if b := r.take(4); b != nil {
		return le.Uint32(b)
	}
	return 0
}

func (r *reader) i64() int64 {
	if b := r.take(8); b != nil {
		return int64(le.Uint64(b))
	}
	return 0
}

func (r *reader) str() []byte { return r.take(r.u32()) }

// skip passes over the next byte if it is b, and says whether it did.
func (r *reader) skip(b byte) bool {
	if len(r.rest) == 0 || r.rest[0] != b {
		return false
	}
	r.rest = r.rest[1:]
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
