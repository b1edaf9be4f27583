package rig

import (
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// Proto builds a Protocol Buffers message field by field. Each method returns a longer copy.
type Proto []byte

func (p Proto) tag(field protowire.Number, t protowire.Type) []byte {
	return protowire.AppendTag(slices.Clip(p), field, t)
}

// Uint adds a varint.
func (p Proto) Uint(field protowire.Number, n uint64) Proto {
	return protowire.AppendVarint(p.tag(field, protowire.VarintType), n)
}

// Float adds a float.
func (p Proto) Float(field protowire.Number, f float32) Proto {
	return protowire.AppendFixed32(p.tag(field, protowire.Fixed32Type), math.Float32bits(f))
}

// Double adds a double.
func (p Proto) Double(field protowire.Number, f float64) Proto {
	return protowire.AppendFixed64(p.tag(field, protowire.Fixed64Type), math.Float64bits(f))
}

// Text adds a string, or bytes.
func (p Proto) Text(field protowire.Number, text string) Proto {
	return protowire.AppendString(p.tag(field, protowire.BytesType), text)
}

// With adds a field for each message.
func (p Proto) With(field protowire.Number, messages ...Proto) Proto {
	p = slices.Clip(p)
	for _, m := range messages {
		p = protowire.AppendBytes(protowire.AppendTag(p, field, protowire.BytesType), m)
	}
	return p
}
