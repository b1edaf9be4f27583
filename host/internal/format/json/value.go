package json

import (
	"bytes"
	"math"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// ParseValue validates a document and returns it as one Value, which may point into it.
func ParseValue(raw []byte) (record.Value, error) {
	s := scanner{maxDepth: depthLimit}
	start := skipSpace(raw, 0)
	end := s.value(raw, start, 0)
	if err := s.finish(raw, end); err != nil {
		return record.Value{}, err
	}
	if raw[start] == '"' {
		var buf []byte
		return record.TextValue(unquote(&buf, raw[start:end])), nil
	}
	var v record.Value
	setLiteral(&v, raw[start:end:end])
	return v, nil
}

// ParseNumber is like ParseValue for text that starts with a digit or a minus, and builds no error.
func ParseNumber(raw []byte) (v record.Value, ok bool) {
	end := new(scanner).number(raw, 0)
	if ok = end != failed && skipSpace(raw, end) == len(raw); ok {
		setLiteral(&v, raw[:end:end])
	}
	return v, ok
}

// set fills a Value in place. Copying a new one there stalls the processor, which
// cannot forward the narrow store of Kind to a wide load.
func set(v *record.Value, kind record.Kind, bits uint64, bytes []byte) {
	v.Kind, v.Bits, v.Bytes = kind, bits, bytes
}

// setLiteral converts any valid value but a string.
func setLiteral(v *record.Value, raw []byte) {
	switch raw[0] {
	case '{', '[':
		set(v, record.JSON, 0, raw)
	case 'n':
		set(v, record.Null, 0, nil)
	case 't':
		set(v, record.Bool, 1, nil)
	case 'f':
		set(v, record.Bool, 0, nil)
	default:
		kind, bits := number(raw)
		if kind == record.Int {
			raw = nil
		}
		set(v, kind, bits, raw)
	}
}

// powers holds the powers of ten that a number of 19 digits can need. All are exact.
var powers = [...]float64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18,
}

// number converts a valid number.
func number(raw []byte) (record.Kind, uint64) {
	digits, negative := raw, raw[0] == '-'
	if negative {
		digits = raw[1:]
	}
	var n uint64
	point := 0
	for i, c := range digits {
		switch {
		case isDigit(c):
			n = n*10 + uint64(c-'0')
		case c == '.':
			point = i
		default:
			return float(raw)
		}
	}
	// Up to 19 digits cannot overflow n.
	short := len(digits) <= 19
	switch {
	case point == 0 && short && negative && n <= 1<<63:
		return record.Int, -n
	case point == 0 && short && n <= math.MaxInt64:
		return record.Int, n
	case point == 0:
		return record.JSON, 0
	case !short || n > 1<<53:
		return float(raw)
	}
	// Both operands are exact, so the quotient is correctly rounded.
	f := float64(n) / powers[len(digits)-1-point]
	if negative {
		f = -f
	}
	return record.Float, math.Float64bits(f)
}

func float(raw []byte) (record.Kind, uint64) {
	f, err := strconv.ParseFloat(string(raw), 64)
	if err != nil {
		return record.JSON, 0
	}
	return record.Float, math.Float64bits(f)
}

// unescaped maps the letter after a backslash to what it stands for.
var unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// isVerbatim reports whether the inside of a string is its own text.
func isVerbatim(inside []byte) bool { return bytes.IndexByte(inside, '\\') < 0 && utf8.Valid(inside) }

// unquote returns the text of a valid string. If that must be built, it overwrites buf.
// Invalid UTF-8 and lone surrogates become U+FFFD.
func unquote(buf *[]byte, quoted []byte) []byte {
	rest := quoted[1 : len(quoted)-1 : len(quoted)-1]
	if isVerbatim(rest) {
		return rest
	}
	text := (*buf)[:0]
	for len(rest) > 0 {
		r, size := rune(rest[0]), 1
		switch {
		case r >= utf8.RuneSelf:
			r, size = utf8.DecodeRune(rest)
		case r != '\\':
		case rest[1] != 'u':
			r, size = rune(unescaped[rest[1]]), 2
		default:
			r, size = hex(rest[2:6]), 6
			if utf16.IsSurrogate(r) && bytes.HasPrefix(rest[6:], []byte(`\u`)) {
				if pair := utf16.DecodeRune(r, hex(rest[8:12])); pair != utf8.RuneError {
					r, size = pair, 12
				}
			}
		}
		text, rest = utf8.AppendRune(text, r), rest[size:]
	}
	*buf = text
	return text
}

func hex(digits []byte) (r rune) {
	for _, c := range digits {
		if !isDigit(c) {
			c += 9
		}
		r = r<<4 | rune(c&0xf)
	}
	return r
}
