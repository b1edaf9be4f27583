package postgres

import (
	"bytes"
	"math"
	"strconv"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/json"
)

// A kind is a group of column types that read a JSON value alike. The server does the parsing, and is the judge.
type kind uint8

const (
	plainKind kind = iota
	integerKind
	doubleKind
	// zonedKind is timestamptz, and unzonedKind timestamp, which would ignore an offset.
	zonedKind
	unzonedKind
	jsonKind
	arrayKind
)

func kindOf(typeName, category string) kind {
	if category == "A" {
		return arrayKind
	}
	switch typeName {
	case "int2", "int4", "int8":
		return integerKind
	case "float8":
		return doubleKind
	case "timestamptz":
		return zonedKind
	case "timestamp":
		return unzonedKind
	case "json", "jsonb":
		return jsonKind
	}
	return plainKind
}

func (k kind) isTimestamp() bool { return k == zonedKind || k == unzonedKind }

// These take a valid JSON value.
func isNull(raw []byte) bool   { return raw[0] == 'n' }
func isNumber(raw []byte) bool { return raw[0] == '-' || raw[0]-'0' <= 9 }

// unquoted returns the text of a string, and any other value as it is written.
func unquoted(raw []byte) []byte {
	if raw[0] != '"' {
		return raw
	}
	if bytes.IndexByte(raw, '\\') < 0 {
		return raw[1 : len(raw)-1]
	}
	text, _ := json.ParseValue(raw) // It is valid.
	return text.Bytes
}

// appendValue appends a JSON value, other than null, as the text that a column of the kind reads.
func (k kind) appendValue(dst, raw []byte) []byte {
	switch {
	case k == jsonKind, k == doubleKind && raw[0] != '"':
		return append(dst, raw...)
	case k == arrayKind && raw[0] == '[':
		return appendArray(dst, raw)
	case k == unzonedKind, k == zonedKind && isNumber(raw):
		if ns, err := record.ParseTime(unquoted(raw)); err == nil {
			return record.AppendTime(dst, ns)
		}
	case k == integerKind && isNumber(raw) && bytes.ContainsAny(raw, ".eE"): // Such as 21.0
		if f, err := strconv.ParseFloat(string(raw), 64); err == nil && f == math.Trunc(f) && math.Abs(f) < 1<<53 {
			return strconv.AppendInt(dst, int64(f), 10)
		}
	}
	return append(dst, unquoted(raw)...)
}

func appendArray(dst, array []byte) []byte {
	dst = append(dst, '{')
	_ = json.Elements(array, func(raw []byte) error { // It is valid.
		switch {
		case isNull(raw):
			dst = append(dst, "NULL"...)
		case raw[0] == '[':
			dst = appendArray(dst, raw)
		default:
			dst = append(dst, '"')
			for _, b := range unquoted(raw) {
				if b == '"' || b == '\\' {
					dst = append(dst, '\\')
				}
				dst = append(dst, b)
			}
			dst = append(dst, '"')
		}
		dst = append(dst, ',')
		return nil
	})
	return append(bytes.TrimSuffix(dst, []byte(",")), '}')
}

// exactDigits is how many digits any whole number may have, and still fit into a double.
const exactDigits = 15

func isLongInteger(raw []byte) bool {
	return len(raw) > exactDigits && isNumber(raw) && !bytes.ContainsAny(raw, ".eE")
}

// losesDigits reports whether a value is a whole number that a double would round.
func losesDigits(raw []byte) bool {
	if !isLongInteger(raw) {
		return false
	}
	f, _ := strconv.ParseFloat(string(raw), 64)
	return strconv.FormatFloat(f, 'f', -1, 64) != string(raw)
}

// typeFor chooses a new column's type by its first value. 21 may be followed by 21.5, so numbers are not integers.
func typeFor(raw []byte, eventTime int64) string {
	switch {
	case raw[0] == '{' || raw[0] == '[':
		return "jsonb"
	case raw[0] == 't' || raw[0] == 'f':
		return "boolean"
	case isTime(raw, eventTime):
		return "timestamptz"
	case isLongInteger(raw):
		return "numeric"
	case isNumber(raw):
		return "double precision"
	}
	return "text"
}
