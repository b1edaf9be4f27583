package json

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/brume-edge/brume/host/internal/core/record"
)

var le = binary.LittleEndian

// escapes maps a character to the letter that follows its backslash.
var escapes = [utf8.RuneSelf]byte{'"': '"', '\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}

// AppendString appends text as a JSON string. Invalid UTF-8 becomes U+FFFD.
func AppendString(dst, text []byte) []byte {
	// Most names and keys are short and plain. Two pieces that overlap then check and copy them.
	n, at := len(text), len(dst)
	if n < 4 || n > 16 || cap(dst)-at < n+2 {
		return appendEscaped(dst, text)
	}
	out := dst[at : at+n+2]
	var first, last uint64
	if n < 8 {
		head, tail := le.Uint32(text), le.Uint32(text[n-4:])
		le.PutUint32(out[1:], head)
		le.PutUint32(out[n-3:], tail)
		first, last = uint64(head)<<32|uint64(tail), 'a'*ones
	} else {
		first, last = load(text, 0), load(text, n-8)
		le.PutUint64(out[1:], first)
		le.PutUint64(out[n-7:], last)
	}
	if special(first)|special(last)|(first|last)&highs != 0 {
		return appendEscaped(dst, text)
	}
	out[0], out[n+1] = '"', '"'
	return dst[:at+n+2]
}

func appendEscaped(dst, text []byte) []byte {
	const hexDigits = "0123456789abcdef"
	dst = append(dst, '"')
	start := 0
	for i := 0; i < len(text); {
		if i+8 <= len(text) {
			if w := load(text, i); special(w)|w&highs == 0 {
				i += 8
				continue
			}
		}
		c := text[i]
		if c >= utf8.RuneSelf {
			if _, size := utf8.DecodeRune(text[i:]); size > 1 {
				i += size
				continue
			}
		} else if c >= ' ' && c != '"' && c != '\\' {
			i++
			continue
		}
		dst = append(dst, text[start:i]...)
		switch {
		case c >= utf8.RuneSelf:
			dst = utf8.AppendRune(dst, utf8.RuneError)
		case escapes[c] != 0:
			dst = append(dst, '\\', escapes[c])
		default:
			dst = append(dst, '\\', 'u', '0', '0', hexDigits[c>>4], hexDigits[c&0xf])
		}
		i++
		start = i
	}
	return append(append(dst, text[start:]...), '"')
}

// AppendFloat appends the shortest number that reads back as f, as encoding/json
// does. NaN and the infinities, which JSON lacks, become null.
func AppendFloat(dst []byte, f float64) []byte {
	switch abs := math.Abs(f); {
	case math.IsNaN(f) || math.IsInf(f, 0):
		return append(dst, "null"...)
	case abs >= 1 && abs < 1<<53 && f == math.Trunc(f):
		return strconv.AppendInt(dst, int64(f), 10)
	case abs >= 1e-3 && abs < 1e9 && float64(int64(abs*1e6+0.5))/1e6 == abs:
		// No other number of 15 digits or fewer reads back as f, so these are the shortest.
		if f < 0 {
			dst = append(dst, '-')
		}
		return appendMillionths(dst, uint64(abs*1e6+0.5))
	case abs == 0 || abs >= 1e-6 && abs < 1e21:
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	}
	dst = strconv.AppendFloat(dst, f, 'e', -1, 64)
	if n := len(dst); string(dst[n-4:n-1]) == "e-0" {
		return append(dst[:n-2], dst[n-1])
	}
	return dst
}

// appendMillionths appends a number that is not whole.
func appendMillionths(dst []byte, n uint64) []byte {
	dst = append(strconv.AppendUint(dst, n/1e6, 10), '.')
	for fraction := n % 1e6; fraction > 0; fraction = fraction % 1e5 * 10 {
		dst = append(dst, byte('0'+fraction/1e5))
	}
	return dst
}

// AppendValue appends v as JSON on one line. A missing value is null. A Float
// that was read from a JSON number keeps its digits. A value of kind JSON is taken to be valid.
func AppendValue(dst []byte, v record.Value) []byte {
	switch v.Kind {
	case record.Bool:
		return strconv.AppendBool(dst, v.Bits != 0)
	case record.Int:
		return strconv.AppendInt(dst, v.Int(), 10)
	case record.Float:
		if len(v.Bytes) > 0 && new(scanner).number(v.Bytes, 0) == len(v.Bytes) {
			return append(dst, v.Bytes...)
		}
		return AppendFloat(dst, v.Float())
	case record.Text:
		return AppendString(dst, v.Bytes)
	case record.JSON:
		return compact(dst, v.Bytes)
	default:
		return append(dst, "null"...)
	}
}

// AppendCompact validates src and appends it without white space, so on one line.
// Invalid UTF-8 becomes U+FFFD. After an error it returns dst unchanged.
func AppendCompact(dst, src []byte) ([]byte, error) {
	if err := Check(src, depthLimit); err != nil {
		return dst, err
	}
	return compact(dst, src), nil
}

func compact(dst, src []byte) []byte {
	if isCompact(src) {
		return append(dst, src...)
	}
	var s scanner
	for i := 0; i < len(src); {
		if c := src[i]; c != '"' {
			if !isSpace(c) {
				dst = append(dst, c)
			}
			i++
			continue
		}
		end, plain := s.text(src, i)
		switch {
		case end == failed:
			return append(dst, src[i:]...)
		case plain || utf8.Valid(src[i:end]):
			dst = append(dst, src[i:end]...)
		default:
			dst = append(dst, string(bytes.Runes(src[i:end]))...)
		}
		i = end
	}
	return dst
}

// isCompact reports whether src is ASCII without any white space, as most documents are.
func isCompact(src []byte) bool {
	var seen uint64
	i := 0
	for ; i+8 <= len(src); i += 8 {
		w := load(src, i)
		seen |= w | (w - 0x21*ones)
	}
	for _, c := range src[i:] {
		seen |= uint64(c | (c - 0x21))
	}
	return seen&highs == 0
}
