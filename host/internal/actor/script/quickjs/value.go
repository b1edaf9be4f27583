package quickjs

import "math"

// A Value is a JSValue as a 32-bit build has it: a float64, or a tag and a word in the bits of a NaN.
type Value uint64

// The tags of quickjs.h. Those below zero point to something that is counted.
const (
	tagBigInt      = -9
	tagSymbol      = -8
	tagString      = -7
	tagRope        = -6
	tagObject      = -1
	tagInt         = 0
	tagBool        = 1
	tagNull        = 2
	tagUndefined   = 3
	tagException   = 6
	tagShortBigInt = 7

	floatOffset = (0x7ff80000 - tagBigInt + 1) << 32
	quietNaN    = 0x7ff8 << 48
)

// Values that need no Free.
const (
	Null      Value = tagNull << 32
	Undefined Value = tagUndefined << 32
	False     Value = tagBool << 32
	True            = False | 1
)

// A Type is what typeof tells, but for null and functions.
type Type int

// The types. Nothing is that of null and undefined.
const (
	Nothing Type = iota
	Boolean
	Number
	BigInt
	String
	Symbol
	Object
)

func (v Value) tag() int32      { return int32(v >> 32) }
func (v Value) pointer() uint32 { return uint32(v) }
func (v Value) counted() bool   { return v.tag() < 0 && v.tag() >= tagBigInt }

// Type returns the value's type.
func (v Value) Type() Type {
	switch tag := v.tag(); {
	case tag == tagInt || tag < tagBigInt || tag > tagShortBigInt:
		return Number
	case tag == tagObject:
		return Object
	case tag == tagString || tag == tagRope:
		return String
	case tag == tagBool:
		return Boolean
	case tag == tagBigInt || tag == tagShortBigInt:
		return BigInt
	case tag == tagSymbol:
		return Symbol
	}
	return Nothing
}

// Bool returns b as a Value.
func Bool(b bool) Value {
	if b {
		return True
	}
	return False
}

// Int returns a small whole number as a Value.
func Int(n int) Value { return Value(uint32(n)) }

// Float returns a number as a Value.
func Float(f float64) Value {
	bits := math.Float64bits(f)
	switch {
	case math.IsNaN(f):
		bits = quietNaN
	case math.Abs(f) <= math.MaxInt32 && math.Float64bits(float64(int32(f))) == bits:
		return Int(int(f))
	}
	return Value(bits - floatOffset)
}

// Float returns the number in a value of type Number.
func (v Value) Float() float64 {
	if v.tag() == tagInt {
		return float64(int32(v))
	}
	return math.Float64frombits(uint64(v) + floatOffset)
}

// NewString returns UTF-8 as a string.
func (e *Engine) NewString(text []byte) Value {
	return Value(e.c(newStringLen, e.put(text), uint64(len(text))))
}

// NewDate returns a Date.
func (e *Engine) NewDate(milliseconds float64) Value {
	return Value(e.c(newDate, math.Float64bits(milliseconds)))
}

// Append appends what String(v) gives, or nothing if that throws.
func (e *Engine) Append(dst []byte, v Value) []byte {
	return e.appendCString(dst, e.c(toCStringLen2, uint64(e.out), uint64(v), 0))
}

// String returns what Append appends.
func (e *Engine) String(v Value) string { return string(e.Append(nil, v)) }

// appendCString takes a C string whose length is in out.
func (e *Engine) appendCString(dst []byte, text uint64) []byte {
	if uint32(text) == 0 {
		e.Free(Value(e.c(getException)))
		return dst
	}
	dst = append(dst, e.Bytes(uint32(text), e.word(e.out))...)
	e.c(freeCString, text)
	return dst
}

// ToFloat returns what Number(v) gives.
func (e *Engine) ToFloat(v Value) (float64, error) {
	if int32(e.c(toFloat64, uint64(e.out), uint64(v))) < 0 {
		return 0, e.exception()
	}
	return math.Float64frombits(e.long(e.out)), e.Err()
}
