package abi

import (
	"bytes"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/json"
)

// What parse can read text as.
const (
	asNumber = iota
	asDuration
	asTime
	asJSON
	asCheckedJSON
)

// maxScalarText bounds the text of a number, duration or time.
const maxScalarText = 1024

func (m *imports) Parse(as uint32, text []byte) (value []byte, ok bool) {
	out := recycle(m.parsed)
	switch {
	case as == asJSON && len(text) <= MaxValue:
		compact, err := json.AppendCompact(recycle(m.compact), text)
		if err != nil {
			return nil, false
		}
		m.compact = compact
		out, ok = unfold(out, compact)
	case as == asCheckedJSON && len(text) <= MaxValue:
		out, ok = append(out, kindNull), json.Check(text, MaxDepth) == nil
	case len(text) > maxScalarText:
	case as == asNumber:
		number, isNumber := record.ParseNumber(text)
		out, ok = appendScalar(out, number), isNumber
	case as == asDuration:
		duration, err := record.ParseDuration(string(text))
		out, ok = appendWord(out, kindInt, uint64(duration)), err == nil
	case as == asTime:
		at, err := record.ParseTime(text)
		out, ok = appendWord(out, kindTime, uint64(at)), err == nil
	}
	m.parsed = out
	if !ok {
		return nil, false
	}
	return out, true
}

// unfold encodes valid, compact JSON. Its tokens are already in the encoding's order,
// so one flat pass does it, in time that doesn't grow with the nesting.
func unfold(dst, src []byte) (out []byte, ok bool) {
	for depth := 0; len(src) > 0; {
		n := 1
		switch src[0] {
		case ',', ':':
		case '[':
			dst, depth = append(dst, kindList), depth+1
		case '{':
			dst, depth = append(dst, kindTable), depth+1
		case ']', '}':
			dst, depth = append(dst, kindEnd), depth-1
		default:
			n = scalarLen(src)
			scalar, err := json.ParseValue(src[:n])
			if err != nil {
				return dst, false
			}
			dst = appendScalar(dst, scalar)
		}
		if depth > MaxDepth || len(dst) > MaxReply {
			return dst, false
		}
		src = src[n:]
	}
	return dst, true
}

func scalarLen(src []byte) int {
	if src[0] != '"' {
		if n := bytes.IndexAny(src, ",]}"); n >= 0 {
			return n
		}
		return len(src)
	}
	n := 1
	for ; src[n] != '"'; n++ {
		if src[n] == '\\' {
			n++
		}
	}
	return n + 1
}

func appendScalar(dst []byte, v record.Value) []byte {
	switch v.Kind {
	case record.Bool:
		return appendBool(dst, v.Bits != 0)
	case record.Int, record.Float:
		return appendWord(dst, byte(v.Kind), v.Bits)
	case record.Text, record.JSON:
		return appendStr(append(dst, byte(v.Kind)), v.Bytes)
	}
	return append(dst, byte(v.Kind))
}
