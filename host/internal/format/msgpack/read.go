package msgpack

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"unicode/utf8"

	"github.com/tinylib/msgp/msgp"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/json"
)

func first(data []byte) (start, end int, err error) {
	// Any text would otherwise pass for a run of small numbers.
	if t := msgp.NextType(data); t != msgp.MapType && t != msgp.ArrayType {
		return 0, 0, errors.New("this is not a MessagePack map or array; check format")
	}
	rest, err := msgp.Skip(data)
	if errors.Is(err, msgp.ErrShortBytes) {
		err = io.ErrUnexpectedEOF
	}
	return 0, len(data) - len(rest), err
}

type reader struct{ maxDepth int }

func (r reader) toJSON(dst, message []byte) ([]byte, error) {
	rest, err := msgp.Skip(message)
	if err == nil && len(rest) > 0 {
		err = fmt.Errorf("%d bytes follow the first value", len(rest))
	}
	if err != nil {
		return nil, fmt.Errorf("this is not MessagePack (%w); check format", err)
	}
	dst, _, err = r.value(dst, message, 0)
	return dst, err
}

// value appends the first value in data as JSON, and returns the rest. Unlike the library's own conversion,
// it gives valid JSON for NaN and for keys that are numbers, and keeps a time in UTC.
func (r reader) value(dst, data []byte, depth int) (_, rest []byte, err error) {
	switch msgp.NextType(data) {
	case msgp.MapType:
		n, rest, _ := msgp.ReadMapHeaderBytes(data)
		return r.container(dst, rest, n, "{}", depth+1)
	case msgp.ArrayType:
		n, rest, _ := msgp.ReadArrayHeaderBytes(data)
		return r.container(dst, rest, n, "[]", depth+1)
	case msgp.StrType:
		text, rest, err := msgp.ReadStringZC(data)
		if !utf8.Valid(text) {
			err = errors.New("a MessagePack string is not UTF-8; its sender should write it as bytes")
		}
		return json.AppendString(dst, text), rest, err
	case msgp.BinType:
		raw, rest, err := msgp.ReadBytesZC(data)
		return json.AppendBytes(dst, raw), rest, err
	case msgp.IntType:
		n, rest, err := msgp.ReadInt64Bytes(data)
		return strconv.AppendInt(dst, n, 10), rest, err
	case msgp.UintType:
		n, rest, err := msgp.ReadUint64Bytes(data)
		return strconv.AppendUint(dst, n, 10), rest, err
	case msgp.Float32Type:
		f, rest, err := msgp.ReadFloat32Bytes(data)
		return json.AppendFloat(dst, record.Widen(f)), rest, err
	case msgp.Float64Type:
		f, rest, err := msgp.ReadFloat64Bytes(data)
		return json.AppendFloat(dst, f), rest, err
	case msgp.BoolType:
		b, rest, err := msgp.ReadBoolBytes(data)
		return strconv.AppendBool(dst, b), rest, err
	case msgp.NilType:
		return append(dst, "null"...), data[1:], nil
	}
	return extension(dst, data)
}

func (r reader) container(dst, data []byte, n uint32, brackets string, depth int) (_, rest []byte, err error) {
	if depth > r.maxDepth {
		return nil, nil, fmt.Errorf("the record is nested more than %d deep; raise max_depth if that is right",
			r.maxDepth)
	}
	dst = append(dst, brackets[0])
	for i := range n {
		if i > 0 {
			dst = append(dst, ',')
		}
		if start := len(dst); brackets == "{}" {
			if dst, data, err = r.value(dst, data, depth); err == nil {
				dst, err = json.AsName(dst, start)
			}
		}
		if err == nil {
			dst, data, err = r.value(dst, data, depth)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	return append(dst, brackets[1]), data, nil
}

// extension appends a timestamp as text, and the data of an application's own type as bytes.
func extension(dst, data []byte) (_, rest []byte, err error) {
	const ext8, ext32 = 0xc7, 0xc9
	typeAt := 1
	if ext8 <= data[0] && data[0] <= ext32 {
		typeAt += 1 << (data[0] - ext8)
	}
	if int8(data[typeAt]) == msgp.MsgTimeExtension {
		t, rest, err := msgp.ReadTimeBytes(data)
		return json.AppendTime(dst, t), rest, err
	}
	rest, err = msgp.Skip(data)
	return json.AppendBytes(dst, data[typeAt+1:len(data)-len(rest)]), rest, err
}
