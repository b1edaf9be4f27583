package cbor

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/fxamacker/cbor/v2"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/json"
)

const (
	// maxDepth is the most that max_depth can be.
	maxDepth = 10000
	// maxDigits bounds a big number, whose conversion takes quadratic time.
	maxDigits = 1000
)

// The tags that change what an item means.
const (
	tagEpoch, tagBig, tagNegativeBig, tagDecimal = 1, 2, 3, 4
	tagStringReference, tagValueReference        = 25, 29
)

// A reader walks maps and arrays itself, to keep the fields in order, once the library has checked the message.
type reader struct{ library cbor.DecMode }

func newReader(depth int) reader {
	// The library allows no less than 4. The JSON that results is held to the exact bound.
	library, err := cbor.DecOptions{
		MaxNestedLevels: max(depth, 4), MaxArrayElements: math.MaxInt32, MaxMapPairs: math.MaxInt32,
	}.DecMode()
	if err != nil {
		panic(err)
	}
	return reader{library}
}

func (r reader) first(data []byte) (start, end int, err error) {
	if major := data[0] & majorMask; major != mapping && major != array && major != tagged {
		return 0, 0, errors.New("this is not a CBOR map or array; check format")
	}
	rest, err := r.library.UnmarshalFirst(data, new(cbor.RawMessage))
	return 0, len(data) - len(rest), err
}

func (r reader) toJSON(dst, message []byte) ([]byte, error) {
	err := r.library.Wellformed(message)
	if deep, ok := errors.AsType[*cbor.MaxNestedLevelError](err); ok {
		return nil, fmt.Errorf("%w; raise max_depth if that is right", deep)
	} else if err != nil {
		return nil, fmt.Errorf("this is not CBOR (%w); check format", err)
	}
	dst, _, err = r.item(dst, message)
	return dst, err
}

// head returns the number in an item's head, and what follows that.
func head(data []byte) (n uint64, rest []byte) {
	info := data[0] &^ majorMask
	if info < oneByte || info == indefinite {
		return uint64(info), data[1:]
	}
	size := 1 << (info - oneByte)
	for _, b := range data[1 : 1+size] {
		n = n<<8 | uint64(b)
	}
	return n, data[1+size:]
}

// item appends the first item in data as JSON, and returns the rest.
func (r reader) item(dst, data []byte) (_, rest []byte, err error) {
	n, rest := head(data)
	switch major := data[0] & majorMask; {
	case major == array, major == mapping:
		return r.container(dst, data)
	case major == unsigned:
		return strconv.AppendUint(dst, n, 10), rest, nil
	case major == text && data[0] != text|indefinite && utf8.Valid(rest[:n]):
		return json.AppendString(dst, rest[:n]), rest[n:], nil
	case data[0] == simple|fourBytes:
		return json.AppendFloat(dst, record.Widen(math.Float32frombits(uint32(n)))), rest, nil
	case data[0] == simple|eightBytes:
		return json.AppendFloat(dst, math.Float64frombits(n)), rest, nil
	case major != tagged, n == tagEpoch, n == tagBig, n == tagNegativeBig:
		return r.scalar(dst, data)
	case n == tagDecimal:
		return r.decimal(dst, rest)
	case n == tagStringReference, n == tagValueReference:
		return nil, nil, errors.New("the CBOR refers back to earlier values; turn sharing off in its sender")
	}
	return r.item(dst, rest)
}

func (r reader) container(dst, data []byte) (_, rest []byte, err error) {
	const end = simple | indefinite
	isMap, open, brackets := data[0]&majorMask == mapping, data[0]&^majorMask == indefinite, "[]"
	if isMap {
		brackets = "{}"
	}
	n, rest := head(data)
	dst = append(dst, brackets[0])
	for i := uint64(0); open && rest[0] != end || !open && i < n; i++ {
		if i > 0 {
			dst = append(dst, ',')
		}
		if start := len(dst); isMap {
			if dst, rest, err = r.item(dst, rest); err == nil {
				dst, err = json.AsName(dst, start)
			}
		}
		if err == nil {
			dst, rest, err = r.item(dst, rest)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	if open {
		rest = rest[1:]
	}
	return append(dst, brackets[1]), rest, nil
}

func (r reader) scalar(dst, data []byte) (_, rest []byte, err error) {
	var value any
	if rest, err = r.library.UnmarshalFirst(data, &value); err != nil {
		return nil, nil, err
	}
	switch v := value.(type) {
	case string:
		return json.AppendString(dst, []byte(v)), rest, nil
	case []byte:
		return json.AppendBytes(dst, v), rest, nil
	case float64:
		return json.AppendFloat(dst, v), rest, nil
	case time.Time:
		// A float64 of seconds has no finer digits.
		return json.AppendTime(dst, v.Round(time.Microsecond)), rest, nil
	case big.Int:
		dst, err = appendBig(dst, &v)
		return dst, rest, err
	case nil:
		return append(dst, "null"...), rest, nil
	}
	return fmt.Append(dst, value), rest, nil
}

func (r reader) decimal(dst, data []byte) (_, rest []byte, err error) {
	var d struct {
		_        struct{} `cbor:",toarray"`
		Exponent int16
		Mantissa big.Int
	}
	if rest, err = r.library.UnmarshalFirst(data, &d); err == nil {
		dst, err = appendBig(dst, &d.Mantissa)
	}
	return strconv.AppendInt(append(dst, 'e'), int64(d.Exponent), 10), rest, err
}

func appendBig(dst []byte, n *big.Int) ([]byte, error) {
	if n.BitLen() > maxDigits*10/3 {
		return nil, fmt.Errorf("a number has more than %d digits", maxDigits)
	}
	return n.Append(dst, 10), nil
}
