package ua

import (
	"encoding/base64"
	"math"
	"strconv"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/json"
)

// A Value is a DataValue: what a variable holds, with its status and times.
type Value struct {
	Status Status
	// SourceTime and ServerTime are nanoseconds since 1970, or 0 if the server gave none.
	SourceTime, ServerTime int64
	JSON                   []byte
}

// The built-in types of Part 6, 5.1.2.
const (
	typeNull = iota
	typeBoolean
	typeSByte
	typeByte
	typeInt16
	typeUInt16
	typeInt32
	typeUInt32
	typeInt64
	typeUInt64
	typeFloat
	typeDouble
	typeString
	typeDateTime
	typeGUID
	typeByteString
	typeXMLElement
	typeNodeID
	typeExpandedNodeID
	typeStatusCode
	typeQualifiedName
	typeLocalizedText
	typeExtensionObject
	typeDataValue
	typeVariant
	typeDiagnosticInfo

	hasDimensions, isArray = 0x40, 0x80
)

// A valueReader turns the values of one message into JSON.
type valueReader struct {
	*reader
	out []byte
	// opaque is set by a structure, whose layout only the server knows.
	opaque bool
}

// value reads a DataValue. One that holds a structure gets the status BadDataTypeIDUnknown.
func (r *valueReader) value() Value {
	start := len(r.out)
	r.opaque = false
	v := r.dataValue(0)
	if v.JSON = r.out[start:len(r.out):len(r.out)]; r.opaque && !v.Status.IsBad() {
		v.Status = BadDataTypeIDUnknown
	}
	return v
}

func (r *valueReader) dataValue(depth int) (v Value) {
	mask := r.u8()
	if mask&0x01 != 0 {
		r.variant(depth)
	} else {
		r.out = append(r.out, "null"...)
	}
	if mask&0x02 != 0 {
		v.Status = r.status()
	}
	if mask&0x04 != 0 {
		v.SourceTime = r.time()
	}
	if mask&0x10 != 0 {
		r.u16() // Picoseconds.
	}
	if mask&0x08 != 0 {
		v.ServerTime = r.time()
	}
	if mask&0x20 != 0 {
		r.u16()
	}
	return v
}

func (r *valueReader) variant(depth int) {
	mask := r.u8()
	kind := mask &^ (hasDimensions | isArray)
	switch {
	case depth > maxDepth:
		r.fail()
		return
	case mask&isArray == 0:
		r.scalar(kind, depth)
		return
	case kind == typeNull && r.count() > 0: // Its items would take no bytes.
		r.fail()
		return
	case kind == typeNull:
		r.out = append(r.out, "[]"...)
		return
	}
	n, start := r.count(), len(r.out)
	items := *r.reader
	r.array(kind, []int{n}, depth)
	if mask&hasDimensions == 0 {
		return
	}
	// The dimensions follow the items, so a matrix is read twice. Variants stay flat, or nesting would multiply that.
	if dimensions := r.dimensions(n); len(dimensions) > 1 && kind < typeDataValue {
		after := *r.reader
		*r.reader, r.out = items, r.out[:start]
		r.array(kind, dimensions, depth)
		*r.reader = after
	}
}

// dimensions reads those of an array of n items. It returns nil if they do not fit it.
func (r *valueReader) dimensions(n int) (sizes []int) {
	product := 1.0
	r.each(func() {
		size := r.u32()
		if sizes, product = append(sizes, int(size)), product*float64(size); len(sizes) > maxDepth {
			r.fail()
		}
	})
	if r.err != nil || n == 0 || product != float64(n) {
		return nil
	}
	return sizes
}

func (r *valueReader) array(kind byte, dimensions []int, depth int) {
	r.out = append(r.out, '[')
	for i := 0; i < dimensions[0] && r.err == nil; i++ {
		if i > 0 {
			r.out = append(r.out, ',')
		}
		if len(r.out) > maxJSON {
			r.rest, r.err = nil, errTooLarge
		} else if len(dimensions) > 1 {
			r.array(kind, dimensions[1:], depth)
		} else {
			r.scalar(kind, depth)
		}
	}
	r.out = append(r.out, ']')
}

func (r *valueReader) scalar(kind byte, depth int) {
	switch kind {
	case typeNull:
		r.out = append(r.out, "null"...)
	case typeBoolean:
		r.out = strconv.AppendBool(r.out, r.u8() != 0)
	case typeSByte:
		r.integer(int64(int8(r.u8())))
	case typeByte:
		r.integer(int64(r.u8()))
	case typeInt16:
		r.integer(int64(int16(r.u16())))
	case typeUInt16:
		r.integer(int64(r.u16()))
	case typeInt32:
		r.integer(int64(int32(r.u32())))
	case typeUInt32, typeStatusCode:
		r.integer(int64(r.u32()))
	case typeInt64:
		r.integer(int64(r.u64()))
	case typeUInt64:
		r.out = strconv.AppendUint(r.out, r.u64(), 10)
	case typeFloat:
		// By way of its shortest text, so that 0.1 does not become 0.10000000149011612.
		var text [32]byte
		short := strconv.AppendFloat(text[:0], float64(math.Float32frombits(r.u32())), 'g', -1, 32)
		f, _ := strconv.ParseFloat(string(short), 64)
		r.out = json.AppendFloat(r.out, f)
	case typeDouble:
		r.out = json.AppendFloat(r.out, math.Float64frombits(r.u64()))
	case typeString, typeXMLElement:
		r.quote(r.bytes())
	case typeDateTime:
		if ns := r.time(); ns != 0 {
			r.out = append(record.AppendTime(append(r.out, '"'), ns), '"')
		} else {
			r.out = append(r.out, "null"...)
		}
	case typeGUID:
		r.quote([]byte(formatGUID(r.take(16))))
	case typeNodeID, typeExpandedNodeID:
		r.quote([]byte(r.node().String()))
	case typeQualifiedName:
		r.quote(r.qualified())
	case typeLocalizedText:
		r.quote(r.localized())
	case typeExtensionObject:
		r.object()
		r.out, r.opaque = append(r.out, "null"...), true
	case typeDiagnosticInfo:
		r.skipDiagnostics()
		r.out, r.opaque = append(r.out, "null"...), true
	case typeDataValue:
		r.dataValue(depth + 1)
	case typeVariant:
		r.variant(depth + 1)
	default: // A ByteString, as which Part 6 also has the types that are not yet assigned read.
		r.out = append(base64.StdEncoding.AppendEncode(append(r.out, '"'), r.bytes()), '"')
	}
}

func (r *valueReader) integer(n int64)   { r.out = strconv.AppendInt(r.out, n, 10) }
func (r *valueReader) quote(text []byte) { r.out = json.AppendString(r.out, text) }
