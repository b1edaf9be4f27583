package actor

import (
	"errors"
	"math"
	"strconv"

	"github.com/brume-edge/brume/sdk/go/internal/abi"
)

// A Field is a field that the host extracts from each record. The zero Field is always missing.
type Field struct{ ordinal uint32 }

// A Record is one reading. It is valid until Receive returns. The strings and
// values that it gives may be kept for good.
type Record struct {
	ctx  *Context
	wire *wireRecord
}

// Key returns the key whose state the record sees.
func (r Record) Key() string { return r.ctx.Key() }

// Time returns the event time.
func (r Record) Time() Time { return r.wire.time }

// Arrival returns the wall clock when the input read the record.
func (r Record) Arrival() Time { return r.wire.arrival }

// Watermark returns the watermark at the record's arrival. It is late if its time is before that.
func (r Record) Watermark() Time { return r.wire.watermark }

// Source returns the entry of the node's from list by which the record came.
func (r Record) Source() string { return r.ctx.setup.sources[r.wire.source] }

// Payload returns the whole record: JSON, unless the input's format is raw, and
// nil for a tombstone. It needs [Setup.NeedPayload]. The bytes may be emitted
// or stored in state, but not changed or otherwise kept.
func (r Record) Payload() []byte {
	if !r.ctx.setup.payload {
		panic("the actor reads a payload, but its Setup does not call NeedPayload")
	}
	if r.wire.payload.offset == 0 {
		return nil
	}
	return r.ctx.bytes(r.wire.payload)
}

// JSON returns the payload, or an error unless it is JSON. Use it before storing
// one that [Emitter.JSON] is to write later, when it is too late to reject the record.
func (r Record) JSON() ([]byte, error) {
	payload := r.Payload()
	if _, ok := r.ctx.imports.Parse(abi.CheckJSON, payload); ok {
		return payload, nil
	}
	// A host that cannot check alone refuses everything.
	if _, ok := r.ctx.imports.Parse(abi.ParseJSON, payload); !ok {
		return nil, errors.New("the payload is not JSON")
	}
	return payload, nil
}

// Meta returns the record's metadata, on the same terms as the payload. It
// needs [Setup.NeedMetadata]. To read one item, a field named "@name" is cheaper.
func (r Record) Meta() Metadata {
	if !r.ctx.setup.metadata {
		panic("the actor reads metadata, but its Setup does not call NeedMetadata")
	}
	if r.wire.metadata.length == 0 {
		return nil
	}
	return r.ctx.bytes(r.wire.metadata)
}

var missingField wireField

func (r Record) field(f Field) *wireField {
	if f.ordinal-1 >= uint32(len(r.ctx.setup.fields)) {
		return &missingField
	}
	return r.wire.field(f.ordinal)
}

// view returns a field whose text still points into the message.
func (r Record) view(w *wireField) Value {
	switch kind := Kind(w.kind); {
	case kind >= KindString:
		return Value{kind: kind, text: stringOf(r.ctx.bytes(span{uint32(w.bits), w.length}))}
	case kind > KindNull:
		return Value{kind: kind, bits: w.bits}
	default:
		return Value{kind: kind}
	}
}

// Has reports whether a field is neither missing nor null.
func (r Record) Has(f Field) bool { return Kind(r.field(f).kind) > KindNull }

// Value returns a field as it came, whatever its type.
func (r Record) Value(f Field) Value {
	w := r.field(f)
	if kind := Kind(w.kind); kind > KindNull && kind < KindString {
		return Value{kind: kind, bits: w.bits}
	}
	return r.view(w).keep(&r.ctx.arena)
}

// Number returns a field as [Value.Number] does. Like Float, Int and Uint, it reads text such as "+21.50" too.
func (r Record) Number(f Field) (Value, error) {
	if n, ok := r.view(r.field(f)).Number(); ok {
		return n.keep(&r.ctx.arena), nil
	}
	return Value{}, r.mismatch(f, "a number")
}

// Float returns a field that is a number.
func (r Record) Float(f Field) (float64, error) {
	switch w := r.field(f); Kind(w.kind) {
	case KindFloat:
		return math.Float64frombits(w.bits), nil
	case KindInt:
		return float64(int64(w.bits)), nil
	}
	n, err := r.Number(f)
	if err != nil {
		// A whole number past 64 bits comes as JSON, and a float can still hold its size.
		if v := r.view(r.field(f)); v.kind == KindJSON {
			if x, err := strconv.ParseFloat(v.text, 64); err == nil {
				return x, nil
			}
		}
	}
	x, _ := n.Float()
	return x, err
}

// Int returns a field that is a whole number.
func (r Record) Int(f Field) (int64, error) {
	w := r.field(f)
	if Kind(w.kind) == KindInt {
		return int64(w.bits), nil
	}
	v, _ := r.view(w).Number()
	if n, ok := v.Int(); ok {
		return n, nil
	}
	return 0, r.mismatch(f, "a whole number of 64 bits")
}

// Uint returns a field that is a whole number and not negative, such as an unsigned 64-bit counter.
func (r Record) Uint(f Field) (uint64, error) {
	v, _ := r.view(r.field(f)).Number()
	if n, ok := v.Uint(); ok {
		return n, nil
	}
	return 0, r.mismatch(f, "an unsigned whole number of 64 bits")
}

// Bool returns a field that is true or false, or 1 or 0, or one of those as text.
func (r Record) Bool(f Field) (bool, error) {
	w := r.field(f)
	if kind := Kind(w.kind); (kind == KindBool || kind == KindInt) && w.bits <= 1 {
		return w.bits == 1, nil
	}
	if b, ok := r.view(w).truth(); ok {
		return b, nil
	}
	return false, r.mismatch(f, "true or false")
}

func (v Value) truth() (b, ok bool) {
	if v.kind == KindString {
		switch v.text {
		case "true", "True", "TRUE", "1":
			return true, true
		case "false", "False", "FALSE", "0":
			return false, true
		}
	}
	if n, ok := v.Int(); ok {
		return n == 1, n == 0 || n == 1
	}
	return v.Bool()
}

// String returns a field that is text. It writes out a number or a bool, since a CSV cell may have become one.
// To get 1.10 rather than 1.1, declare the field with [Setup.Identifier].
func (r Record) String(f Field) (string, error) {
	v := r.Value(f)
	if !v.Present() || v.kind == KindJSON && (v.text[0] == '{' || v.text[0] == '[') {
		return "", r.mismatch(f, "text")
	}
	return v.String(), nil
}

// Timestamp returns a field that is a time: RFC 3339 in its common spellings, or
// seconds, milliseconds, microseconds or nanoseconds since the epoch, told by size.
func (r Record) Timestamp(f Field) (Time, error) {
	if v := r.view(r.field(f)); v.Present() {
		if t, ok := r.ctx.parse(abi.ParseTime, v.String()); ok {
			return Time(t.bits), nil
		}
	}
	return 0, r.mismatch(f, "a time")
}

func (r Record) mismatch(f Field, want string) error {
	if f.ordinal == 0 {
		return errors.New("a Field was not declared; assign it from Setup.Field")
	}
	v := r.view(r.field(f))
	text := "field " + strconv.Quote(r.ctx.setup.fields[f.ordinal-1]) + " is " + v.describe()
	if v.kind != KindMissing {
		text += ", not " + want
	}
	return errors.New(text)
}
