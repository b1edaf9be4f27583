package decode

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/brume-edge/brume/host/internal/base/suggest"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/json"
)

// A MissingError says that a record lacks the field that holds its key, time or readings.
type MissingError struct {
	// Option is the option that names Field.
	Option, Field string
}

func (e *MissingError) Error() string {
	return fmt.Sprintf("%s = %q names a field that the record lacks", e.Option, e.Field)
}

// explain adds what the record does have.
func (e *MissingError) explain(rec *record.Record) error {
	what, names := "fields", Names(rec)
	if strings.HasPrefix(e.Field, "@") {
		what, names = "metadata", nil
		for _, header := range rec.Meta {
			names = append(names, "@"+header.Name)
		}
	}
	if len(names) == 0 {
		return fmt.Errorf("%w; it has no %s", e, what)
	}
	return fmt.Errorf("%w; it has %s%s", e, suggest.List(names), suggest.DidYouMean(e.Field, names))
}

// AppendKey appends the key that the named fields' values make. Keys are stored,
// so their spelling must never change.
//
// One field gives its text, and a number keeps its spelling, so 1.10 and 1.1 are two keys. The exception
// is JSON's 7.0, which is how many senders write 7.
// Several fields are joined with /, and a / or \ inside them gets a \ before it.
// Null metadata, such as a null Kafka key, is "". Any other field that is missing
// or null is an error, as is a key longer than record.MaxKey.
func AppendKey(dst []byte, names []string, values []record.Value) ([]byte, error) {
	start := len(dst)
	for i, name := range names {
		if i > 0 {
			dst = append(dst, '/')
		}
		part := len(dst)
		v := values[i]
		if text := v.Written(); len(text) > 0 {
			v = record.TextValue(text)
		}
		switch v.Kind {
		case record.Missing:
			if name != "@kafka_key" {
				return dst[:start], &MissingError{"key", name}
			}
		case record.Null:
			if !strings.HasPrefix(name, "@") {
				return dst[:start], nullError(name)
			}
		case record.Text:
			dst = append(dst, v.Bytes[:min(len(v.Bytes), record.MaxKey+1)]...)
		case record.Float:
			dst = appendFloat(dst, v)
		default:
			dst = json.AppendValue(dst, v)
		}
		if len(names) > 1 && len(dst)-start <= record.MaxKey {
			dst = escape(dst, part)
		}
		if len(dst)-start > record.MaxKey {
			return dst[:start], fmt.Errorf("key = %q makes a key longer than %d bytes; choose a shorter field",
				name, record.MaxKey)
		}
	}
	return dst, nil
}

// AppendID is AppendKey for the id of a record. A cell such as NA is no id, or all such records would be repeats.
func AppendID(dst []byte, names []string, values []record.Value) ([]byte, error) {
	for i, name := range names {
		if values[i].Kind == record.Null && len(values[i].Written()) > 0 {
			return dst, nullError(name)
		}
	}
	return AppendKey(dst, names, values)
}

func nullError(name string) error { return fmt.Errorf("key = %q names a field that is null", name) }

func appendFloat(dst []byte, v record.Value) []byte {
	if len(v.Bytes) > 0 && !bytes.HasSuffix(v.Bytes, []byte(".0")) {
		return append(dst, v.Bytes...)
	}
	f := v.Float()
	if f == math.Trunc(f) && math.Abs(f) < 1<<63 {
		return strconv.AppendInt(dst, int64(f), 10)
	}
	return json.AppendFloat(dst, f)
}

// escape marks the separators in key[from:].
func escape(key []byte, from int) []byte {
	for i := from; i < len(key); i++ {
		if key[i] == '/' || key[i] == '\\' {
			key = slices.Insert(key, i, '\\')
			i++
		}
	}
	return key
}
