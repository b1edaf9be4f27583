// Package cbor reads and writes CBOR (RFC 8949), and files of it (RFC 8742).
package cbor

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"

	"github.com/fxamacker/cbor/v2"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format"
	"github.com/brume-edge/brume/host/internal/format/json"
)

// Format declares the format.
var Format = format.Spec{
	Name:        "cbor",
	Help:        "A map, or an array of them. A file holds one after another.",
	Extensions:  []format.Extension{{Name: ".cbor"}},
	ContentType: "application/cbor",
	Binary:      true,
	NewFramer:   func() format.Framer { return format.Sequence(newReader(maxDepth).first) },
	NewDecoder: func(in format.Input) (format.Decoder, error) {
		return format.Converter(newReader(cmp.Or(in.Format.MaxDepth, record.DefaultMaxDepth)).toJSON).NewDecoder(in)
	},
	NewEncoder: format.Converter(writer.Append).NewSequenceEncoder,
}

// The major types, as they stand in an item's first byte.
const (
	unsigned byte = iota << 5
	negative
	byteString
	text
	array
	mapping
	tagged
	simple

	majorMask = 0xe0
)

// The low bits of that byte, where they are not the item's number themselves.
const (
	oneByte = 24 + iota
	twoBytes
	fourBytes
	eightBytes
	indefinite = 31
)

var writer = json.Binary{
	Object: func(dst []byte, n int) []byte { return appendHead(dst, mapping, uint64(n)) },
	Array:  func(dst []byte, n int) []byte { return appendHead(dst, array, uint64(n)) },
	Scalar: appendScalar,
}

func appendHead(dst []byte, major byte, n uint64) []byte {
	switch {
	case n < oneByte:
		return append(dst, major|byte(n))
	case n <= math.MaxUint8:
		return append(dst, major|oneByte, byte(n))
	case n <= math.MaxUint16:
		return binary.BigEndian.AppendUint16(append(dst, major|twoBytes), uint16(n))
	case n <= math.MaxUint32:
		return binary.BigEndian.AppendUint32(append(dst, major|fourBytes), uint32(n))
	}
	return binary.BigEndian.AppendUint64(append(dst, major|eightBytes), n)
}

func appendScalar(dst []byte, v record.Value) ([]byte, error) {
	const isFalse, isNull = 20, 22
	switch v.Kind {
	case record.Text:
		return append(appendHead(dst, text, uint64(len(v.Bytes))), v.Bytes...), nil
	case record.Int:
		if v.Int() < 0 {
			return appendHead(dst, negative, ^v.Bits), nil
		}
		return appendHead(dst, unsigned, v.Bits), nil
	case record.Float:
		return binary.BigEndian.AppendUint64(append(dst, simple|eightBytes), v.Bits), nil
	case record.Bool:
		return appendHead(dst, simple, isFalse+v.Bits), nil
	case record.JSON:
		n, ok := new(big.Int), len(v.Bytes) <= maxDigits
		if ok {
			_, ok = n.SetString(string(v.Bytes), 10)
		}
		if !ok {
			return nil, fmt.Errorf("the number %.40s is too large", v.Bytes)
		}
		item, err := cbor.Marshal(n)
		return append(dst, item...), err
	}
	return appendHead(dst, simple, isNull), nil
}
