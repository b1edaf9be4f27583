package sparkplug

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"strconv"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/json"
)

// A datatype is a number of the specification's DataType.
type datatype uint8

const (
	unknownType datatype = iota
	int8Type
	int16Type
	int32Type
	int64Type
	uint8Type
	uint16Type
	uint32Type
	uint64Type
	floatType
	doubleType
	booleanType
	stringType
	dateTimeType

	templateType datatype = 19
	// The arrays from int8Array to doubleArray are in the order of their elements' types.
	int8Array     datatype = 22
	doubleArray   datatype = 31
	booleanArray  datatype = 32
	stringArray   datatype = 33
	dateTimeArray datatype = 34
)

// A form says which field holds a value. Metrics, properties and cells number these fields in the same order.
type form uint8

const (
	noValue form = iota
	intValue
	longValue
	floatValue
	doubleValue
	booleanValue
	stringValue
	bytesValue
	dataSetValue
	templateValue
	extensionValue
)

var wireTypes = [...]uint64{
	intValue: varint, longValue: varint, floatValue: fixed32, doubleValue: fixed64, booleanValue: varint,
	stringValue: delimited, bytesValue: delimited, dataSetValue: delimited, templateValue: delimited,
	extensionValue: delimited,
}

type value struct {
	number uint64
	data   []byte
	form   form
}

// take keeps the current field if it holds a value. first is the number of the field int_value.
func (v *value) take(f *fields, first uint64) {
	if i := f.key>>3 - first; i < uint64(extensionValue) && wireTypes[i+1] == f.key&7 {
		v.form, v.number, v.data = form(i+1), f.number, f.data
	}
}

// needsType reports whether the value depends on a data type: an integer for its sign, and bytes for being an array.
func (v *value) needsType() bool {
	return v.form == intValue || v.form == longValue || v.form == bytesValue
}

const null = "null"

var (
	errExtension = errors.New("its value is a vendor's extension")
	errArray     = errors.New("its bytes are not an array of its data type")
	errDataSet   = errors.New("its data set is malformed")
	errTooLarge  = errors.New("its value is larger than max_size")
)

// appendJSON appends the value. It fails once dst would be much longer than end.
func (v *value) appendJSON(dst []byte, t datatype, end int) ([]byte, error) {
	switch v.form {
	case noValue:
		return append(dst, null...), nil
	case intValue:
		if t == int64Type {
			t = int32Type
		}
		return appendInteger(dst, uint64(uint32(v.number)), t), nil
	case longValue:
		return appendInteger(dst, v.number, t), nil
	case floatValue:
		return appendFloat32(dst, math.Float32frombits(uint32(v.number))), nil
	case doubleValue:
		return json.AppendFloat(dst, math.Float64frombits(v.number)), nil
	case booleanValue:
		return strconv.AppendBool(dst, v.number != 0), nil
	case stringValue:
		return json.AppendString(dst, v.data), nil
	case bytesValue:
		if t < int8Array || t > dateTimeArray {
			return json.AppendBytes(dst, v.data), nil
		}
		return appendArray(dst, v.data, t, end)
	case dataSetValue:
		return appendDataSet(dst, v.data, end)
	default:
		return dst, errExtension
	}
}

// appendInteger reads only as many bits as the type has, since nodes differ in how far they extend the sign.
func appendInteger(dst []byte, n uint64, t datatype) []byte {
	switch t {
	case int8Type:
		return strconv.AppendInt(dst, int64(int8(n)), 10)
	case int16Type:
		return strconv.AppendInt(dst, int64(int16(n)), 10)
	case int32Type:
		return strconv.AppendInt(dst, int64(int32(n)), 10)
	case int64Type:
		return strconv.AppendInt(dst, int64(n), 10)
	case uint8Type:
		n = uint64(uint8(n))
	case uint16Type:
		n = uint64(uint16(n))
	case uint32Type:
		n = uint64(uint32(n))
	case booleanType:
		return strconv.AppendBool(dst, n != 0)
	case dateTimeType:
		return json.AppendTime(dst, time.UnixMilli(int64(n)))
	default:
	}
	return strconv.AppendUint(dst, n, 10)
}

func appendFloat32(dst []byte, f float32) []byte {
	if abs := math.Abs(float64(f)); abs >= 1e-5 && abs < 1e20 { // This spares the parsing that Widen does.
		return strconv.AppendFloat(dst, float64(f), 'f', -1, 32)
	}
	return json.AppendFloat(dst, record.Widen(f))
}

// closeList replaces the comma after a list's last item, if it has any.
func closeList(dst []byte, bracket byte) []byte {
	return append(bytes.TrimSuffix(dst, []byte(",")), bracket)
}

var widths = [...]int{
	int8Type: 1, int16Type: 2, int32Type: 4, int64Type: 8, uint8Type: 1, uint16Type: 2, uint32Type: 4, uint64Type: 8,
	floatType: 4, doubleType: 8, dateTimeType: 8,
}

func appendArray(dst, data []byte, t datatype, end int) ([]byte, error) {
	dst = append(dst, '[')
	switch t {
	case booleanArray: // A count, and then bits from the highest of each byte.
		if len(data) < 4 || uint64(binary.LittleEndian.Uint32(data)) > 8*uint64(len(data)-4) {
			return dst, errArray
		}
		for i := uint32(0); i < binary.LittleEndian.Uint32(data) && len(dst) <= end; i++ {
			dst = append(strconv.AppendBool(dst, data[4+i/8]&(0x80>>(i%8)) != 0), ',')
		}
	case stringArray:
		for len(data) > 0 && len(dst) <= end {
			var text []byte
			text, data, _ = bytes.Cut(data, []byte{0})
			dst = append(json.AppendString(dst, text), ',')
		}
	default:
		element := dateTimeType
		if t <= doubleArray {
			element = t - int8Array + int8Type
		}
		width := widths[element]
		if len(data)%width != 0 {
			return dst, errArray
		}
		for ; len(data) > 0 && len(dst) <= end; data = data[width:] {
			dst = append(appendElement(dst, data[:width], element), ',')
		}
	}
	if len(dst) > end {
		return dst, errTooLarge
	}
	return closeList(dst, ']'), nil
}

func appendElement(dst, littleEndian []byte, t datatype) []byte {
	var padded [8]byte
	copy(padded[:], littleEndian)
	switch n := binary.LittleEndian.Uint64(padded[:]); t {
	case floatType:
		return appendFloat32(dst, math.Float32frombits(uint32(n)))
	case doubleType:
		return json.AppendFloat(dst, math.Float64frombits(n))
	default:
		return appendInteger(dst, n, t)
	}
}

const maxColumns = 1 << 12

// appendDataSet appends an array with an object for each row.
func appendDataSet(dst, encoded []byte, end int) (_ []byte, err error) {
	var columns [][]byte
	var types []datatype
	f := fields{rest: encoded}
	for len(columns) <= maxColumns && f.next() {
		switch f.key {
		case 2<<3 | delimited:
			columns = append(columns, f.data)
		case 3<<3 | varint:
			types = append(types, datatype(f.number))
		case 3<<3 | delimited: // Packed.
			for n, size := protowire.ConsumeVarint(f.data); size > 0; n, size = protowire.ConsumeVarint(f.data) {
				types, f.data = append(types, datatype(n)), f.data[size:]
			}
		}
	}
	if f.broken || len(types) != len(columns) || len(columns) > maxColumns {
		return dst, errDataSet
	}
	dst = append(dst, '[')
	for f = (fields{rest: encoded}); err == nil && f.next(); {
		if f.key == 4<<3|delimited {
			dst, err = appendRow(dst, f.data, columns, types, end)
			dst = append(dst, ',')
		}
	}
	return closeList(dst, ']'), err
}

func appendRow(dst, encoded []byte, columns [][]byte, types []datatype, end int) (_ []byte, err error) {
	dst = append(dst, '{')
	row := fields{rest: encoded}
	for i := 0; row.next(); {
		if row.key != 1<<3|delimited {
			continue
		}
		var v value
		cell := fields{rest: row.data}
		for cell.next() {
			v.take(&cell, 1)
		}
		if cell.broken || i == len(columns) || v.form > stringValue {
			return dst, errDataSet
		}
		if dst, err = v.appendJSON(append(json.AppendString(dst, columns[i]), ':'), types[i], end); err != nil {
			return dst, err
		}
		if dst, i = append(dst, ','), i+1; len(dst) > end {
			return dst, errTooLarge
		}
	}
	if row.broken {
		return dst, errDataSet
	}
	return closeList(dst, '}'), nil
}
