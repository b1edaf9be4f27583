package json

import (
	"bytes"
	"context"
	"errors"
	"unicode/utf8"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format"
)

// Format declares the format.
var Format = format.Spec{
	Name:        record.FormatJSON,
	Help:        "An object, or an array of them. A file may hold one a line, an array, or objects that span lines.",
	Options:     []format.Option{format.Encoding},
	Extensions:  []format.Extension{{Name: ".jsonl"}, {Name: ".json"}, {Name: ".ndjson"}},
	ContentType: "application/json",
	Text:        true,
	NewFramer:   func() format.Framer { return new(framer) },
	NewEncoder:  newEncoder,
}

func newEncoder(o format.Output) (format.Encoder, error) {
	line := appendJSONLine
	if o.Format.Name == "" {
		line = appendAnyLine
	}
	return format.Encoder{File: func([]byte) (format.AppendFunc, error) { return line, nil }}, nil
}

// appendAnyLine serves an output that names no format: what is one line already stays as it is.
func appendAnyLine(ctx context.Context, dst, doc []byte) ([]byte, error) {
	if doc == nil || bytes.IndexByte(doc, '\n') >= 0 || bytes.IndexByte(doc, '\r') >= 0 {
		return appendJSONLine(ctx, dst, doc)
	}
	return append(append(dst, doc...), '\n'), nil
}

func appendJSONLine(_ context.Context, dst, doc []byte) ([]byte, error) {
	if doc == nil {
		return append(dst, "null\n"...), nil
	}
	dst, err := AppendCompact(dst, doc)
	if err != nil {
		if !utf8.Valid(doc) {
			return dst,
				format.Unfit(errors.New(`the record is neither JSON nor text; set format = "raw" to write it as it is`))
		}
		dst = AppendString(dst, doc)
	}
	return append(dst, '\n'), nil
}
