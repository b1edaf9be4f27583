package benthos

import (
	"bytes"
	"compress/bzip2"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zlib"
	"github.com/pierrec/lz4/v4"
	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/base/suggest"
	"github.com/brume-edge/brume/host/internal/connector"
)

// A decompressor opens a payload of one algorithm.
type decompressor func(packed []byte) (io.Reader, error)

func gunzip(packed []byte) (io.Reader, error) { return gzip.NewReader(bytes.NewReader(packed)) }

var decompressors = map[string]decompressor{
	"gzip":  gunzip,
	"pgzip": gunzip,
	"zlib":  func(packed []byte) (io.Reader, error) { return zlib.NewReader(bytes.NewReader(packed)) },
	"flate": func(packed []byte) (io.Reader, error) { return flate.NewReader(bytes.NewReader(packed)), nil },
	"bzip2": func(packed []byte) (io.Reader, error) { return bzip2.NewReader(bytes.NewReader(packed)), nil },
	"lz4":   func(packed []byte) (io.Reader, error) { return lz4.NewReader(bytes.NewReader(packed)), nil },
	"snappy": func(packed []byte) (io.Reader, error) {
		if size, err := snappy.DecodedLen(packed); err == nil && size > connector.MaxResult {
			return nil, connector.ErrLargeResult
		}
		unpacked, err := snappy.Decode(nil, packed)
		return bytes.NewReader(unpacked), err
	},
}

// Decompress takes the place of Benthos's processor, with which one small message can take all memory.
func Decompress() connector.Processor {
	algorithms := slices.Sorted(maps.Keys(decompressors))
	spec := service.NewConfigSpec().
		Summary("Decompresses each message. One that would pass 64 MiB fails.").
		Field(service.NewStringEnumField("algorithm", algorithms...).Description("How it was compressed."))
	return connector.Processor{Name: "decompress", Spec: spec,
		Capabilities: connector.Capabilities{Migration: connector.Movable},
		New: func(conf *service.ParsedConfig, _ connector.Env) (service.Processor, error) {
			algorithm, err := conf.FieldString("algorithm")
			if err == nil && decompressors[algorithm] == nil { // Benthos's own check ignores case.
				err = fmt.Errorf("unknown algorithm %q%s", algorithm, suggest.Hint(algorithm, algorithms))
			}
			return decompressors[algorithm], err
		}}
}

func (decompressor) Close(context.Context) error { return nil }

func (open decompressor) Process(_ context.Context, msg *service.Message) (service.MessageBatch, error) {
	packed, err := msg.AsBytes()
	if err != nil {
		return nil, err
	}
	src, err := open(packed)
	if err != nil {
		return nil, err
	}
	unpacked, err := io.ReadAll(io.LimitReader(src, connector.MaxResult+1))
	if err != nil {
		return nil, err
	}
	if len(unpacked) > connector.MaxResult {
		return nil, connector.ErrLargeResult
	}
	msg.SetBytes(unpacked)
	return service.MessageBatch{msg}, nil
}
