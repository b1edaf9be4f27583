package actortest

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"strconv"

	"github.com/brume-edge/brume/sdk/go/actor"
	"github.com/brume-edge/brume/sdk/go/internal/abi"
)

// This file holds the encoding of values in sdk/abi.md.

var le = binary.LittleEndian

const kindEnd = actor.Kind(abi.KindEnd)

// A scalar is a value other than a list or table.
type scalar struct {
	kind actor.Kind
	bits uint64
	text string
}

func intScalar(n int64) scalar { return scalar{kind: actor.KindInt, bits: uint64(n)} }

func floatScalar(f float64) scalar { return scalar{kind: actor.KindFloat, bits: math.Float64bits(f)} }

func boolScalar(b bool) scalar {
	if b {
		return scalar{kind: actor.KindBool, bits: 1}
	}
	return scalar{kind: actor.KindBool}
}

func (s scalar) append(dst []byte) []byte {
	dst = append(dst, byte(s.kind))
	switch s.kind {
	case actor.KindBool:
		return append(dst, byte(s.bits))
	case actor.KindInt, actor.KindFloat, actor.KindTime:
		return le.AppendUint64(dst, s.bits)
	case actor.KindString, actor.KindJSON:
		return appendStr(dst, s.text)
	}
	return dst
}

func appendStr(dst []byte, s string) []byte {
	return append(le.AppendUint32(dst, uint32(len(s))), s...)
}

// A reader consumes a reply. It trusts the layout, since the SDK wrote it.
type reader []byte

func (r *reader) take(n uint32) []byte {
	b := (*r)[:n:n]
	*r = (*r)[n:]
	return b
}

func (r *reader) u8() byte         { return r.take(1)[0] }
func (r *reader) u32() uint32      { return le.Uint32(r.take(4)) }
func (r *reader) i64() int64       { return int64(le.Uint64(r.take(8))) }
func (r *reader) str() []byte      { return r.take(r.u32()) }
func (r *reader) peek() actor.Kind { return actor.Kind((*r)[0]) }

// appendJSON consumes one value and writes it as the host does.
func (r *reader) appendJSON(dst []byte) ([]byte, error) {
	switch actor.Kind(r.u8()) {
	case actor.KindBool:
		return strconv.AppendBool(dst, r.u8() != 0), nil
	case actor.KindInt:
		return strconv.AppendInt(dst, r.i64(), 10), nil
	case actor.KindFloat:
		if f := math.Float64frombits(uint64(r.i64())); !math.IsNaN(f) && !math.IsInf(f, 0) {
			return marshal(dst, f)
		}
	case actor.KindString:
		return marshal(dst, string(r.str()))
	case actor.KindTime:
		return marshal(dst, actor.Time(r.i64()).String())
	case actor.KindBytes:
		return marshal(dst, r.str())
	case actor.KindJSON:
		text, out := r.str(), bytes.NewBuffer(dst)
		if err := json.Compact(out, text); err != nil {
			return nil, fmt.Errorf("the actor gave %.80q as JSON: %w", text, err)
		}
		return out.Bytes(), nil
	case actor.KindList:
		dst, err := r.appendContents(append(dst, '['), false)
		return append(dst, ']'), err
	case actor.KindTable:
		dst, err := r.appendContents(append(dst, '{'), true)
		return append(dst, '}'), err
	}
	return append(dst, "null"...), nil
}

func (r *reader) appendContents(dst []byte, named bool) (_ []byte, err error) {
	for start := len(dst); r.peek() != kindEnd; {
		before := len(dst)
		if before > start {
			dst = append(dst, ',')
		}
		if named {
			if dst, err = r.appendJSON(dst); err != nil {
				return nil, err
			}
			if dst = append(dst, ':'); r.peek() == actor.KindMissing {
				r.u8()
				dst = dst[:before]
				continue
			}
		}
		if dst, err = r.appendJSON(dst); err != nil {
			return nil, err
		}
	}
	r.u8()
	return dst, nil
}

func marshal[T float64 | string | []byte](dst []byte, v T) ([]byte, error) {
	out := bytes.NewBuffer(dst)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}
