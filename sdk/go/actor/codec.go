package actor

import (
	"math"
	"reflect"
	"strconv"
	"unsafe"
)

// A Codec is a type that stores itself as a flat list of values, which is
// smaller and faster than a struct's named fields. Implement it on the pointer.
type Codec interface {
	// EncodeState writes the parts in a fixed order. Add new ones at the end.
	EncodeState(e *Encoder)
	// DecodeState reads them in that order. The receiver may still hold another
	// key's value, so that its slices can be used again: overwrite all of it.
	DecodeState(d *Decoder)
}

// An Encoder writes the parts of a [Codec].
type Encoder struct {
	buf     []byte
	layouts []layout
}

// Value writes a value of any type.
func (e *Encoder) Value(v Value) { e.buf = appendValue(e.buf, v) }

// Bool writes true or false.
func (e *Encoder) Bool(b bool) { e.Value(BoolValue(b)) }

// Int writes a whole number.
func (e *Encoder) Int(n int64) { e.word(KindInt, uint64(n)) }

// Float writes a number.
func (e *Encoder) Float(f float64) { e.word(KindFloat, math.Float64bits(f)) }

// Time writes a time.
func (e *Encoder) Time(t Time) { e.word(KindTime, uint64(t)) }

// String writes text.
func (e *Encoder) String(s string) { e.Value(StringValue(s)) }

// Bytes writes bytes. Nil stays nil, and empty stays empty.
func (e *Encoder) Bytes(b []byte) { e.Value(borrow(KindBytes, b)) }

func (e *Encoder) word(kind Kind, bits uint64) {
	e.buf = le.AppendUint64(append(e.buf, byte(kind)), bits)
}

func (e *Encoder) mark(kind Kind) { e.buf = append(e.buf, byte(kind)) }

// A Decoder reads the parts of a [Codec]. Past the last it gives zero values,
// so a part that was added later needs no upgrade. It panics at a part of another type.
type Decoder struct {
	buf   []byte
	at    int
	arena *arena
	state *string // its name, for messages

	layouts []layout
	// outdated is set once a layout other than the declared one has been read.
	outdated bool
}

// More reports whether any parts are left.
func (d *Decoder) More() bool { return Kind(d.buf[d.at]) != kindEnd }

// Value reads a value of any type.
func (d *Decoder) Value() Value {
	switch kind := Kind(d.buf[d.at]); kind {
	case KindInt, KindFloat:
		return Value{kind: kind, bits: d.word()}
	case KindBool:
		d.at += 2
		return Value{kind: kind, bits: uint64(d.buf[d.at-1])}
	}
	return d.next().keep(d.arena)
}

// Values reads all the parts that are left and appends them to dst, faster than Value would.
func (d *Decoder) Values(dst []Value) []Value {
	for {
		dst = dst[:len(dst)+d.scalars(dst[len(dst):cap(dst)])]
		if !d.More() {
			return dst
		}
		dst = append(dst, d.Value())
	}
}

// scalars reads bools and numbers into dst, stopping at an element that holds text, and returns how many it read. Like
// identical, it has no call in its loop.
func (d *Decoder) scalars(dst []Value) (n int) {
	buf, at, size := unsafe.Pointer(unsafe.SliceData(d.buf)), d.at, len(d.buf)
	for ; n < len(dst) && at+2 < size; n++ {
		v := (*Value)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(dst)), uintptr(n)*unsafe.Sizeof(Value{})))
		kind := *(*Kind)(unsafe.Add(buf, at))
		if len(v.text) > 0 || kind-KindBool > KindFloat-KindBool {
			break
		}
		if v.kind = kind; kind == KindBool {
			v.bits, at = uint64(*(*byte)(unsafe.Add(buf, at+1))), at+2
		} else if at+9 < size {
			v.bits, at = le.Uint64((*[8]byte)(unsafe.Add(buf, at+1))[:]), at+9
		} else {
			break
		}
	}
	d.at = at
	return n
}

// Bool reads true or false.
func (d *Decoder) Bool() bool { return d.expect(KindBool, "a bool").bits != 0 }

// Int reads a whole number.
func (d *Decoder) Int() int64 {
	if Kind(d.buf[d.at]) == KindInt {
		return int64(d.word())
	}
	v := d.next()
	n, ok := v.Int()
	d.check(v, ok, "a whole number")
	return n
}

// Float reads a number.
func (d *Decoder) Float() float64 {
	if Kind(d.buf[d.at]) == KindFloat {
		return math.Float64frombits(d.word())
	}
	v := d.next()
	f, ok := v.Float()
	d.check(v, ok, "a number")
	return f
}

// Time reads a time.
func (d *Decoder) Time() Time {
	if Kind(d.buf[d.at]) == KindTime {
		return Time(d.word())
	}
	return Time(d.expect(KindTime, "a time").bits)
}

// String reads text.
func (d *Decoder) String() string { return d.expect(KindString, "text").keep(d.arena).text }

// Bytes reads bytes, which are the caller's to keep.
func (d *Decoder) Bytes() []byte {
	if v := d.expect(KindBytes, "bytes"); v.Present() {
		return d.arena.bytes(bytesOf(v.text))
	}
	return nil
}

func (d *Decoder) word() uint64 {
	d.at += 9
	return le.Uint64(d.buf[d.at-8:])
}

// next reads a value whose text still points into the buffer.
func (d *Decoder) next() Value {
	if !d.More() {
		return Value{}
	}
	v, rest := cutValue(d.buf[d.at:])
	d.at = len(d.buf) - len(rest)
	return v
}

func (d *Decoder) expect(kind Kind, want string) Value {
	v := d.next()
	d.check(v, v.kind == kind, want)
	return v
}

func (d *Decoder) check(v Value, ok bool, want string) {
	if !ok && v.Present() {
		d.mismatch(v, want)
	}
}

func (d *Decoder) mismatch(v Value, want string) {
	panic("state " + strconv.Quote(*d.state) + " holds " + v.describe() + " where the actor wants " + want +
		"; store the new type under a new name, and convert the old one in Upgrade")
}

// enter steps into a list or table, or over a null.
func (d *Decoder) enter(kind Kind, want string) bool {
	if Kind(d.buf[d.at]) == kind {
		d.at++
		return true
	}
	d.expect(kind, want)
	return false
}

// leave steps out of a list or table, over whatever is left of it.
func (d *Decoder) leave() {
	for d.More() {
		d.next()
	}
	d.at++
}

func encodeSelf(e *Encoder, c Codec) {
	e.mark(KindList)
	c.EncodeState(e)
	e.mark(kindEnd)
}

func decodeSelf(d *Decoder, c Codec) {
	d.openSelf()
	c.DecodeState(d)
	d.leave()
}

func (d *Decoder) openSelf() {
	if d.at++; Kind(d.buf[d.at-1]) != KindList {
		d.notSelf()
	}
}

func (d *Decoder) notSelf() {
	d.at--
	d.mismatch(d.next(), "the list that a Codec writes")
}

// A coder encodes and decodes one type. Values pass through its scratch, so that they stay off the heap.
type coder[T any] struct {
	state   string
	scratch T
	self    Codec // the scratch, if T is a Codec
	plan    *plan // otherwise
}

func (c *coder[T]) init(state string) {
	c.state = state
	if c.self, _ = any(&c.scratch).(Codec); c.self == nil {
		c.plan = planner{state, map[reflect.Type]*plan{}}.plan(reflect.TypeFor[T]())
	}
}

// encode returns bytes that are valid until the next use of any coder.
func (c *coder[T]) encode(ctx *Context, value T) []byte {
	e := &ctx.encoder
	e.buf, c.scratch = e.buf[:0], value
	if c.self != nil {
		encodeSelf(e, c.self)
	} else {
		c.plan.encode(e, unsafe.Pointer(&c.scratch))
	}
	return e.buf
}

func (c *coder[T]) decode(ctx *Context, encoded []byte) T {
	var zero T
	d := &ctx.decoder
	d.buf, d.at, d.state, c.scratch = encoded, 0, &c.state, zero
	if c.self != nil {
		decodeSelf(d, c.self)
	} else {
		c.plan.decode(d, unsafe.Pointer(&c.scratch))
	}
	return c.scratch
}
