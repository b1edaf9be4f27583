package json

import (
	"bytes"
	"encoding/base64"
	"errors"
	"time"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// A Binary writes JSON in an encoding that has the same shapes, and counts what a container holds.
type Binary struct {
	Object, Array func(dst []byte, n int) []byte
	// Scalar gets any other value. One of kind JSON is a number that neither an int64 nor a float64 holds.
	Scalar func(dst []byte, v record.Value) ([]byte, error)
}

// Append appends doc in that encoding.
func (b Binary) Append(dst, doc []byte) (_ []byte, err error) {
	n := 0
	switch doc = bytes.TrimSpace(doc); peek(doc, 0) {
	case '{':
		if err := Members(doc, func(_, _ []byte) error { n++; return nil }); err != nil {
			return nil, err
		}
		dst = b.Object(dst, n)
		err = Members(doc, func(name, raw []byte) (err error) {
			if dst, err = b.Scalar(dst, record.TextValue(name)); err == nil {
				dst, err = b.Append(dst, raw)
			}
			return err
		})
	case '[':
		if err := Elements(doc, func([]byte) error { n++; return nil }); err != nil {
			return nil, err
		}
		dst = b.Array(dst, n)
		err = Elements(doc, func(raw []byte) (err error) {
			dst, err = b.Append(dst, raw)
			return err
		})
	default:
		var v record.Value
		if v, err = ParseValue(doc); err == nil {
			dst, err = b.Scalar(dst, v)
		}
	}
	return dst, err
}

// AppendBytes appends binary data as a string in base64.
func AppendBytes(dst, data []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), data), '"')
}

// AppendTime appends t as a string, as in RFC 3339 and in UTC.
func AppendTime(dst []byte, t time.Time) []byte {
	return append(t.UTC().AppendFormat(append(dst, '"'), time.RFC3339Nano), '"')
}

// AsName makes a member's name of the value that dst holds from start on, and appends the colon.
// Binary encodings allow keys of any type.
func AsName(dst []byte, start int) ([]byte, error) {
	switch dst[start] {
	case '{', '[':
		return nil, errors.New("a map has a key that is a map or an array")
	case '"':
		return append(dst, ':'), nil
	}
	return append(AppendString(dst[:start], bytes.Clone(dst[start:])), ':'), nil
}
