package record

import (
	"bytes"
	"math"
)

// Kind is the type of a Value. The numbers are those of the module ABI.
type Kind uint8

// The kinds of value.
const (
	Missing Kind = iota
	Null
	Bool
	Int
	Float
	Text
	// JSON is the text of an object, an array, or a number that neither Int nor Float can hold.
	JSON
)

// A Value is one extracted field. The zero value is a missing field.
type Value struct {
	Kind Kind
	// written is the length of the text that Written returns, which ends Bytes' capacity.
	written uint16
	// Bits holds a Bool, an Int or a Float.
	Bits uint64
	// Bytes holds Text, unescaped, or JSON. An Extractor that reads a Float from
	// decimal text keeps that text here, since an event time such as
	// 1461148512.123456789 has more digits than a float64. It is otherwise empty.
	Bytes []byte
}

// BoolValue returns b as a Value.
func BoolValue(b bool) Value {
	if b {
		return Value{Kind: Bool, Bits: 1}
	}
	return Value{Kind: Bool}
}

// IntValue returns n as a Value.
func IntValue(n int64) Value { return Value{Kind: Int, Bits: uint64(n)} }

// FloatValue returns f as a Value.
func FloatValue(f float64) Value { return Value{Kind: Float, Bits: math.Float64bits(f)} }

// TextValue returns text as a Value, without copying it.
func TextValue(text []byte) Value { return Value{Kind: Text, Bytes: text} }

// Int returns the number in a value of kind Int.
func (v Value) Int() int64 { return int64(v.Bits) }

// Float returns the number in a value of kind Float.
func (v Value) Float() float64 { return math.Float64frombits(v.Bits) }

// WithWritten returns v with the text that it was read from, such as the CSV cell TRUE or 1,10, for use as a key.
func (v Value) WithWritten(text []byte, spare *Slab) Value {
	size := len(v.Bytes)
	switch {
	case len(text) > math.MaxUint16:
		return v
	case size > 0 && !bytes.Equal(v.Bytes, text):
		both := append(append(spare.Take(size+len(text)), v.Bytes...), text...)
		v.Bytes = both[:size:len(both)]
	default:
		v.Bytes = text[:size:len(text)]
	}
	v.written = uint16(len(text))
	return v
}

// Written returns the text that WithWritten gave v, if any.
func (v Value) Written() []byte { return v.Bytes[cap(v.Bytes)-int(v.written) : cap(v.Bytes)] }
