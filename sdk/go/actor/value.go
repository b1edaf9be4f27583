package actor

import (
	"iter"
	"math"
	"strconv"

	"github.com/brume-edge/brume/sdk/go/internal/abi"
)

// A Kind is the type of a [Value].
type Kind uint8

// The kinds of value.
const (
	KindMissing Kind = iota
	KindNull
	KindBool
	KindInt
	KindFloat
	KindString
	// KindJSON is the text of an object, an array, or a number too large for the other kinds. See [Value.Uint].
	KindJSON
	KindTime
	KindBytes
	KindList
	KindTable
	kindEnd Kind = abi.KindEnd
)

// A Value is a field of any type, exactly as it came. It can be compared,
// stored and emitted again without loss. It never changes, so it may be kept.
// The zero Value is missing.
//
// To ==, 1 and 1.0 differ; to [Value.Equal] they do not.
type Value struct {
	kind Kind
	bits uint64 // a bool, int, float or time
	text string // a string, JSON or bytes, or the encoded contents of a list or table
}

// NullValue returns JSON's null.
func NullValue() Value { return Value{kind: KindNull} }

// BoolValue returns b as a Value.
func BoolValue(b bool) Value {
	if b {
		return Value{kind: KindBool, bits: 1}
	}
	return Value{kind: KindBool}
}

// IntValue returns n as a Value.
func IntValue(n int64) Value { return Value{kind: KindInt, bits: uint64(n)} }

// FloatValue returns f as a Value.
func FloatValue(f float64) Value { return Value{kind: KindFloat, bits: math.Float64bits(f)} }

// StringValue returns s as a Value.
func StringValue(s string) Value { return Value{kind: KindString, text: s} }

// TimeValue returns t as a Value.
func TimeValue(t Time) Value { return Value{kind: KindTime, bits: uint64(t)} }

// JSONValue returns a copy of JSON text, such as a payload, as a Value.
func JSONValue(text []byte) Value { return Value{kind: KindJSON, text: string(text)} }

// Kind returns the type of v.
func (v Value) Kind() Kind { return v.kind }

// Present reports whether v is neither missing nor null.
func (v Value) Present() bool { return v.kind > KindNull }

// IsNumber reports whether v is an int, a float or an unsigned 64-bit integer. For text, see [Value.Number].
func (v Value) IsNumber() bool { return v.kind-KindInt <= 1 || v.kind == KindJSON && v.isLargeUint() }

// Bool returns v if it is a bool.
func (v Value) Bool() (b, ok bool) { return v.kind == KindBool && v.bits != 0, v.kind == KindBool }

// Int returns v if it is a whole number that fits.
func (v Value) Int() (n int64, ok bool) {
	switch v.kind {
	case KindInt:
		return int64(v.bits), true
	case KindFloat:
		if f := math.Float64frombits(v.bits); f >= -1<<63 && f < 1<<63 && f == math.Trunc(f) {
			return int64(f), true
		}
	}
	return 0, false
}

// Float returns v if it is a number, rounded if it is an int beyond 2⁵³.
func (v Value) Float() (f float64, ok bool) {
	switch v.kind {
	case KindInt:
		return float64(int64(v.bits)), true
	case KindFloat:
		return math.Float64frombits(v.bits), true
	case KindJSON:
		n, ok := largeUint(v.text)
		return float64(n), ok
	}
	return 0, false
}

// Time returns v if it is a time. A field never is: see [Record.Timestamp].
func (v Value) Time() (t Time, ok bool) {
	if v.kind != KindTime {
		return 0, false
	}
	return Time(v.bits), true
}

// String returns the contents of a string, JSON or bytes, and any other scalar
// written out. For a missing value, a list or a table it returns "".
func (v Value) String() string {
	switch v.kind {
	case KindString, KindJSON, KindBytes:
		return v.text
	case KindNull:
		return "null"
	case KindBool:
		return strconv.FormatBool(v.bits != 0)
	case KindInt:
		return strconv.FormatInt(int64(v.bits), 10)
	case KindFloat:
		f, format := math.Float64frombits(v.bits), byte('f')
		if size := math.Abs(f); size != 0 && (size < 1e-6 || size >= 1e21) {
			format = 'e'
		}
		return strconv.FormatFloat(f, format, -1, 64)
	case KindTime:
		return Time(v.bits).String()
	}
	return ""
}

// Items yields the elements of a list, and nothing for other kinds. See [Context.Unfold].
func (v Value) Items() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for rest := bytesOf(v.text); v.kind == KindList && len(rest) > 0; {
			var item Value
			if item, rest = cutValue(rest); !yield(item) {
				return
			}
		}
	}
}

// Members yields the members of a table in order, and nothing for other kinds. See [Context.Unfold].
func (v Value) Members() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		for rest := bytesOf(v.text); v.kind == KindTable && len(rest) > 0; {
			var name, member Value
			name, rest = cutValue(rest)
			if member, rest = cutValue(rest); !yield(name.text, member) {
				return
			}
		}
	}
}

// Get returns the last member of a table with that name, or a missing value.
func (v Value) Get(name string) (found Value) {
	for n, member := range v.Members() {
		if n == name {
			found = member
		}
	}
	return found
}

// describe names v in a message.
func (v Value) describe() string {
	const longest = 40
	text := v.String()
	if len(text) > longest {
		cut := longest
		for cut > 0 && text[cut]&0xC0 == 0x80 {
			cut--
		}
		text = text[:cut] + "…"
	}
	switch v.kind {
	case KindMissing:
		return "missing"
	case KindString, KindBytes:
		return strconv.Quote(text)
	case KindList:
		return "a list"
	case KindTable:
		return "a table"
	}
	return text
}

// cutValue reads one encoded value. Its text still points into b: see keep.
func cutValue(b []byte) (v Value, rest []byte) {
	v.kind, b = Kind(b[0]), b[1:]
	switch v.kind {
	case KindInt, KindFloat, KindTime:
		v.bits, b = le.Uint64(b), b[8:]
	case KindBool:
		v.bits, b = uint64(min(b[0], 1)), b[1:]
	case KindString, KindJSON, KindBytes:
		text, rest := cutStr(b)
		v.text, b = stringOf(text), rest
	case KindList, KindTable:
		for rest = b; Kind(rest[0]) != kindEnd; {
			_, rest = cutValue(rest)
		}
		v.text, b = stringOf(b[:len(b)-len(rest)]), rest[1:]
	}
	return v, b
}

// keep returns v with its own copy of its text.
func (v Value) keep(a *arena) Value {
	if len(v.text) > 0 {
		v.text = a.string(bytesOf(v.text))
	}
	return v
}

func appendValue(dst []byte, v Value) []byte {
	dst = append(dst, byte(v.kind))
	switch v.kind {
	case KindInt, KindFloat, KindTime:
		return le.AppendUint64(dst, v.bits)
	case KindBool:
		return append(dst, byte(v.bits))
	case KindString, KindJSON, KindBytes:
		return appendStr(dst, v.text)
	case KindList, KindTable:
		return append(append(dst, v.text...), byte(kindEnd))
	}
	return dst
}
