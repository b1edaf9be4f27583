// Package wire holds the pieces that stored formats are built from. Each
// format starts with a version byte.
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// ErrMalformed is returned for bytes that no version of Brume wrote.
var ErrMalformed = errors.New("a stored value is malformed")

// Uint appends an unsigned varint.
func Uint(dst []byte, n uint64) []byte { return binary.AppendUvarint(dst, n) }

// Int appends a signed varint.
func Int(dst []byte, n int64) []byte { return binary.AppendVarint(dst, n) }

// Bool appends one byte.
func Bool(dst []byte, b bool) []byte {
	if b {
		return append(dst, 1)
	}
	return append(dst, 0)
}

// Bytes appends b so that nil and empty stay apart.
func Bytes(dst, b []byte) []byte {
	if b == nil {
		return append(dst, 0)
	}
	return append(Uint(dst, uint64(len(b))+1), b...)
}

// String appends s in the form of Bytes.
func String(dst []byte, s string) []byte { return append(Uint(dst, uint64(len(s))+1), s...) }

// A Reader takes a value apart. After the first error it returns zeros, so a
// caller checks Err once. The slices that it returns point into the value.
type Reader struct {
	rest []byte
	err  error
}

// NewReaderUpTo is NewReader for a value of any version up to the newest, and also returns that version.
func NewReaderUpTo(value []byte, newest byte) (r Reader, version byte) {
	if version = newest; len(value) > 0 {
		version = min(value[0], newest)
	}
	return NewReader(value, version), version
}

// NewReader checks that the value has the given version, and reads on from there.
func NewReader(value []byte, version byte) Reader {
	switch {
	case len(value) == 0 || value[0] == 0:
		return Reader{err: ErrMalformed}
	case value[0] != version:
		return Reader{err: fmt.Errorf("a stored value has version %d, from a newer Brume; upgrade this one", value[0])}
	}
	return Reader{rest: value[1:]}
}

// Err returns the first error.
func (r *Reader) Err() error { return r.err }

// More reports whether anything is left to read.
func (r *Reader) More() bool { return len(r.rest) > 0 }

func (r *Reader) fail() {
	if r.rest = nil; r.err == nil {
		r.err = ErrMalformed
	}
}

// Uint reads what the function Uint appended.
func (r *Reader) Uint() uint64 {
	if rest := r.rest; len(rest) > 0 && rest[0] < 0x80 {
		r.rest = rest[1:]
		return uint64(rest[0])
	}
	n, size := binary.Uvarint(r.rest)
	if size <= 0 {
		r.fail()
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

// Int reads what the function Int appended.
func (r *Reader) Int() int64 {
	n := r.Uint()
	return int64(n>>1) ^ -int64(n&1)
}

// Bool reads what the function Bool appended.
func (r *Reader) Bool() bool { return r.Uint() == 1 }

// Count reads the length of a list, which cannot exceed the bytes left.
func (r *Reader) Count() int {
	n := r.Uint()
	if n > uint64(len(r.rest)) {
		r.fail()
		return 0
	}
	return int(n)
}

// Bytes reads what the function Bytes appended.
func (r *Reader) Bytes() []byte {
	n := r.Uint()
	if n == 0 {
		return nil
	}
	return r.take(n - 1)
}

// Take returns the next n bytes, or nil if there are fewer.
func (r *Reader) Take(n int) []byte { return r.take(uint64(n)) }

func (r *Reader) take(n uint64) []byte {
	if n > uint64(len(r.rest)) {
		r.fail()
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

// Text reads what the function String appended.
func (r *Reader) Text() string { return string(r.Bytes()) }

// Body returns what follows the version of a value that has no other structure.
func Body(value []byte, version byte) ([]byte, error) {
	r := NewReader(value, version)
	return r.rest, r.err
}

// BodyUpTo is Body for a format in which each version up to the newest is read in the same way.
func BodyUpTo(value []byte, newest byte) ([]byte, error) {
	if len(value) > 0 && value[0] > 0 {
		newest = min(newest, value[0])
	}
	return Body(value, newest)
}
