// Package msgpack reads and writes MessagePack.
package msgpack

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/tinylib/msgp/msgp"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format"
	"github.com/brume-edge/brume/host/internal/format/json"
)

// Format declares the format.
var Format = format.Spec{
	Name:        "msgpack",
	Help:        "MessagePack: a map, or an array of them. A file holds one after another.",
	Extensions:  []format.Extension{{Name: ".msgpack"}},
	ContentType: "application/vnd.msgpack",
	Binary:      true,
	NewFramer:   format.Sequence(first).NewFramer,
	NewDecoder: func(in format.Input) (format.Decoder, error) {
		return format.Converter(reader{cmp.Or(in.Format.MaxDepth, record.DefaultMaxDepth)}.toJSON).NewDecoder(in)
	},
	NewEncoder: format.Converter(writer.Append).NewSequenceEncoder,
}

var writer = json.Binary{
	Object: func(dst []byte, n int) []byte { return msgp.AppendMapHeader(dst, uint32(n)) },
	Array:  func(dst []byte, n int) []byte { return msgp.AppendArrayHeader(dst, uint32(n)) },
	Scalar: appendScalar,
}

func appendScalar(dst []byte, v record.Value) ([]byte, error) {
	switch v.Kind {
	case record.Text:
		return msgp.AppendStringFromBytes(dst, v.Bytes), nil
	case record.Int:
		if v.Int() < 0 {
			return msgp.AppendInt64(dst, v.Int()), nil
		}
		return msgp.AppendUint64(dst, v.Bits), nil
	case record.Float:
		return msgp.AppendFloat64(dst, v.Float()), nil
	case record.Bool:
		return msgp.AppendBool(dst, v.Bits != 0), nil
	case record.JSON:
		n, err := strconv.ParseUint(string(v.Bytes), 10, 64)
		if err != nil {
			return nil, fmt.Errorf("the number %.40s is too large for MessagePack", v.Bytes)
		}
		return msgp.AppendUint64(dst, n), nil
	}
	return msgp.AppendNil(dst), nil
}
