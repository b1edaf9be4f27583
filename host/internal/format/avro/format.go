package encode

import (
	"context"
	"errors"

	"github.com/brume-edge/brume/host/internal/format/avro"
)

// avroCodec writes a message as one datum, and a file as a container.
type avroCodec struct{ writer *avro.Writer }

func newAvro(o Options) (codec, error) {
	writer, err := avro.NewWriter(o.Format, o.CacheDir, o.Subject)
	return avroCodec{writer}, err
}

func (c avroCodec) appendMessage(ctx context.Context, dst, doc []byte) ([]byte, error) {
	return markUnfit(c.writer.AppendMessage(ctx, dst, doc))
}

func (c avroCodec) openFile(head []byte) (appendFunc, error) {
	file, err := c.writer.File(head)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, dst, doc []byte) ([]byte, error) {
		return markUnfit(file.Append(ctx, dst, doc))
	}, nil
}

func markUnfit(out []byte, err error) ([]byte, error) {
	if _, ok := errors.AsType[*avro.FitError](err); ok {
		return out, unfit(err)
	}
	return out, err
}
