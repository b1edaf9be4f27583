package encode

import (
	"bytes"
	"context"
	"errors"
	"unicode/utf8"

	"github.com/brume-edge/brume/host/internal/format/json"
)

// lineCodec writes JSON or raw bytes: a message as it is, and a file a record a line.
type lineCodec struct{ appendLine appendFunc }

func (lineCodec) appendMessage(_ context.Context, dst, doc []byte) ([]byte, error) {
	return append(dst, doc...), nil
}

func (c lineCodec) openFile([]byte) (appendFunc, error) { return c.appendLine, nil }

func newJSON(o Options) (codec, error) {
	if o.Format.Name == "" {
		return lineCodec{appendAnyLine}, nil
	}
	return lineCodec{appendJSONLine}, nil
}

func newRaw(o Options) (codec, error) {
	if len(o.Fields) > 0 || o.IDField != "" {
		return nil, errors.New(`format = "raw" has no fields; remove fields and id_field, or choose another format`)
	}
	return lineCodec{appendRawLine}, nil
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
	dst, err := json.AppendCompact(dst, doc)
	if err != nil {
		if !utf8.Valid(doc) {
			return dst,
				unfit(errors.New(`the record is neither JSON nor text; set format = "raw" to write it as it is`))
		}
		dst = json.AppendString(dst, doc)
	}
	return append(dst, '\n'), nil
}

func appendRawLine(_ context.Context, dst, doc []byte) ([]byte, error) {
	return append(append(dst, bytes.TrimSuffix(doc, []byte("\n"))...), '\n'), nil
}
