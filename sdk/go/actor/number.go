package actor

import (
	"math"
	"strconv"
	"strings"
)

// UintValue returns n as a Value. Past the range of an int64 its kind is [KindJSON].
func UintValue(n uint64) Value {
	if n <= math.MaxInt64 {
		return IntValue(int64(n))
	}
	return Value{kind: KindJSON, text: strconv.FormatUint(n, 10)}
}

// Uint returns v if it is a whole number that fits, as an unsigned 64-bit counter does.
func (v Value) Uint() (n uint64, ok bool) {
	switch v.kind {
	case KindInt:
		if int64(v.bits) >= 0 {
			return v.bits, true
		}
	case KindFloat:
		if f := math.Float64frombits(v.bits); f >= 0 && f < 1<<64 && f == math.Trunc(f) {
			return uint64(f), true
		}
	case KindJSON:
		return largeUint(v.text)
	}
	return 0, false
}

// largeUint reads a whole number that fits a uint64 but not an int64. The ABI carries those as JSON.
func largeUint(text string) (uint64, bool) {
	if len(text) < len("9223372036854775808") || text[0]-'0' > 9 {
		return 0, false
	}
	if n, err := strconv.ParseUint(text, 10, 64); err == nil && n > math.MaxInt64 {
		return n, true
	}
	return 0, false
}

func (v Value) isLargeUint() bool {
	_, ok := largeUint(v.text)
	return ok && v.kind == KindJSON
}

// Number returns v if it is a number, or the number in text such as "+21.50", "2.15e+01" or "0071".
// A whole number of 64 bits, signed or not, is exact.
func (v Value) Number() (Value, bool) {
	if v.kind == KindString {
		return parseNumber(strings.TrimSpace(v.text))
	}
	if v.IsNumber() {
		return v, true
	}
	return Value{}, false
}

func parseNumber(text string) (Value, bool) {
	whole := true
	for i := range len(text) {
		// strconv would also take "nan", "inf" and hexadecimal.
		switch c := text[i]; {
		case c == '.' || c == 'e' || c == 'E':
			whole = false
		case c == '+' || c == '-':
			if i > 0 && text[i-1]|0x20 != 'e' {
				return Value{}, false
			}
		case c-'0' > 9:
			return Value{}, false
		}
	}
	if whole {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return IntValue(n), true
		}
		if n, ok := largeUint(strings.TrimPrefix(text, "+")); ok {
			return UintValue(n), true
		}
	}
	if f, err := strconv.ParseFloat(text, 64); err == nil {
		return FloatValue(f), true
	}
	return Value{}, false
}
