package json

import (
	"bytes"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/brume-edge/brume/host/internal/record"
)

// escapes maps a character to the letter that follows its backslash.
var escapes = [utf8.RuneSelf]byte{'"': '"', '\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}

// AppendString appends text as a JSON string. Invalid UTF-8 becomes U+FFFD.
func AppendString(dst, text []byte) []byte {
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
	case abs == 0 || abs >= 1e-6 && abs < 1e21:
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	}
	dst = strconv.AppendFloat(dst, f, 'e', -1, 64)
	if n := len(dst); string(dst[n-4:n-1]) == "e-0" {
		return append(dst[:n-2], dst[n-1])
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
	s := scanner{maxDepth: depthLimit}
	if err := s.finish(src, s.value(src, skipSpace(src, 0), 0)); err != nil {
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
