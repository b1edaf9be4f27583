package meter

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// A reader consumes part of a module. After its first error it is empty and
// reads zeros, so that callers check err once, at the end.
type reader struct {
	rest []byte
	err  error
}

var errCutShort = errors.New("it is cut short")

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.rest = nil
}

// unknown fails on something that a later version of WebAssembly may define.
func (r *reader) unknown(what string, code uint32) {
	r.fail(fmt.Errorf("%w: %s %#x", ErrUnknown, what, code))
}

func (r *reader) more() bool { return len(r.rest) > 0 }

// since returns what was read after r.rest was start.
func (r *reader) since(start []byte) []byte { return start[:len(start)-len(r.rest)] }

func (r *reader) take(n uint32) []byte {
	if uint64(n) > uint64(len(r.rest)) {
		r.fail(errCutShort)
		return nil
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) byte() byte {
	if len(r.rest) == 0 {
		r.fail(errCutShort)
		return 0
	}
	b := r.rest[0]
	r.rest = r.rest[1:]
	return b
}

// leb reads the bits of a LEB128 number of at most size bytes, and says how many there were.
func (r *reader) leb(size int) (value uint64, bits int) {
	for range size {
		b := r.byte()
		value |= uint64(b&0x7f) << bits
		bits += 7
		if b < 0x80 {
			return value, bits
		}
	}
	r.fail(errors.New("a number is too long"))
	return 0, bits
}

func (r *reader) u32() uint32 {
	value, _ := r.leb(5)
	if value>>32 != 0 {
		r.fail(errors.New("a number is too large"))
		return 0
	}
	return uint32(value)
}

// s33 reads an i32 constant or a block type.
func (r *reader) s33() int64 {
	value, bits := r.leb(5)
	return int64(value) << (64 - bits) >> (64 - bits)
}

// count reads the length of a vector, which can't be more than the bytes that remain.
func (r *reader) count() uint32 {
	n := r.u32()
	if uint64(n) > uint64(len(r.rest)) {
		r.fail(errCutShort)
		return 0
	}
	return n
}

// sized reads a length and that many bytes.
func (r *reader) sized() []byte { return r.take(r.u32()) }

// index reads an index into a space of the given size.
func (r *reader) index(space string, size uint32) uint32 {
	i := r.u32()
	if i >= size {
		r.fail(fmt.Errorf("there is no %s %d", space, i))
		return 0
	}
	return i
}

func (r *reader) valueType() {
	if t := r.byte(); !isValueType(t) {
		r.unknown("type", uint32(t))
	}
}

func isValueType(t byte) bool {
	return typeV128 <= t && t <= typeI32 || t == typeFuncref || t == typeExternref
}

func appendU32(out []byte, n uint32) []byte { return binary.AppendUvarint(out, uint64(n)) }

func appendSized(out, content []byte) []byte {
	return append(appendU32(out, uint32(len(content))), content...)
}
