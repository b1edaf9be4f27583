package record

import (
	"bytes"
	"math"
	"strconv"
)

// ParseNumber reads a decimal number as people write it: 0071, +5, .5, 1e3, with
// padding. A whole number that fits is an exact Int. Any other is a Float that
// keeps its text. NaN, infinities and numbers beyond a float64 are refused.
func ParseNumber(text []byte) (Value, bool) {
	text = bytes.TrimSpace(text)
	d, ok := cutDecimal(text)
	if !ok {
		return Value{}, false
	}
	if d.plain {
		if n, ok := d.scaled(0); ok {
			return IntValue(n), true
		}
	}
	f, err := strconv.ParseFloat(string(text), 64)
	if err != nil {
		return Value{}, false
	}
	return Value{Kind: Float, Bits: math.Float64bits(f), Bytes: text}, true
}

// A decimal is the number whole.fraction × 10^exponent, with all its digits.
type decimal struct {
	whole, fraction []byte
	exponent        int
	negative        bool
	// plain says that it has neither a point nor an exponent.
	plain bool
}

// maxExponent is where an exponent stops growing, far beyond any int64.
const maxExponent = 1 << 26

func cutDecimal(text []byte) (d decimal, ok bool) {
	d.negative, text = cutSign(text)
	d.whole, text = cutDigits(text)
	d.plain = len(text) == 0
	if len(text) > 0 && text[0] == '.' {
		d.fraction, text = cutDigits(text[1:])
	}
	if len(text) > 0 && text[0]|0x20 == 'e' {
		negative, rest := cutSign(text[1:])
		var digits []byte
		if digits, text = cutDigits(rest); len(digits) == 0 {
			return d, false
		}
		for _, c := range digits {
			d.exponent = min(d.exponent*10+int(c-'0'), maxExponent)
		}
		if negative {
			d.exponent = -d.exponent
		}
	}
	return d, len(text) == 0 && len(d.whole)+len(d.fraction) > 0
}

func cutSign(text []byte) (negative bool, rest []byte) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[0] == '-', text[1:]
	}
	return false, text
}

func cutDigits(text []byte) (digits, rest []byte) {
	i := 0
	for i < len(text) && text[i]-'0' <= 9 {
		i++
	}
	return text[:i], text[i:]
}

// scaled returns the whole part of d × 10^shift, if it fits.
func (d *decimal) scaled(shift int) (int64, bool) {
	var n uint64
	for i := range len(d.whole) + d.exponent + shift {
		var digit uint64
		switch j := i - len(d.whole); {
		case j < 0:
			digit = uint64(d.whole[i] - '0')
		case j < len(d.fraction):
			digit = uint64(d.fraction[j] - '0')
		case n == 0:
			return 0, true
		}
		if n > math.MaxInt64/10 {
			return 0, false
		}
		n = n*10 + digit
	}
	if d.negative {
		return -int64(n), n <= 1<<63
	}
	return int64(n), n <= math.MaxInt64
}
