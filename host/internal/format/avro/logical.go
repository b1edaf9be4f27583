package avro

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"time"

	"github.com/twmb/avro"

	"github.com/brume-edge/brume/host/internal/core/record"
)

type logicalKind uint8

const (
	plain logicalKind = iota
	timestamp
	localTimestamp
	date
	timeOfDay
	decimal
	uuid
)

// A logical says what a number or some bytes stand for.
type logical struct {
	kind logicalKind
	// perSecond is the unit of a time.
	perSecond        int64
	precision, scale int
}

// Bounds on a decimal, since converting one takes quadratic time.
const (
	maxPrecision   = 1000
	maxDecimalSize = 512
)

const secondsPerDay = 24 * 60 * 60

var timeTypes = map[string]struct {
	on        kind
	kind      logicalKind
	perSecond int64
}{
	"timestamp-millis":       {kindLong, timestamp, 1e3},
	"timestamp-micros":       {kindLong, timestamp, 1e6},
	"timestamp-nanos":        {kindLong, timestamp, 1e9},
	"local-timestamp-millis": {kindLong, localTimestamp, 1e3},
	"local-timestamp-micros": {kindLong, localTimestamp, 1e6},
	"local-timestamp-nanos":  {kindLong, localTimestamp, 1e9},
	"time-millis":            {kindInt, timeOfDay, 1e3},
	"time-micros":            {kindLong, timeOfDay, 1e6},
	"date":                   {kindInt, date, 1},
}

// logicalOf ignores a logical type that is unknown or misplaced, as the specification says to.
func logicalOf(n *node, name string, from *avro.SchemaNode) logical {
	switch t, isTime := timeTypes[name]; {
	case isTime && t.on == n.kind:
		return logical{kind: t.kind, perSecond: t.perSecond}
	case name == "uuid" && n.kind == kindFixed && n.size == 16:
		return logical{kind: uuid}
	case name == "decimal" && (n.kind == kindBytes || n.kind == kindFixed && n.size <= maxDecimalSize) &&
		from.Precision > 0 && from.Precision <= maxPrecision && from.Scale >= 0 && from.Scale <= from.Precision:
		return logical{kind: decimal, precision: from.Precision, scale: from.Scale}
	}
	return logical{}
}

// The seconds at which the years 0 and 10000 begin.
const firstSecond, endSecond = -62167219200, 253402300800

const clockLayout = "15:04:05.999999999"

// appendTime appends the text of a time, unless it has none: its year has five digits, say.
func (l logical) appendTime(dst []byte, n int64) (_ []byte, ok bool) {
	seconds, nanos := n/l.perSecond, n%l.perSecond*(1e9/l.perSecond)
	if l.kind == date {
		seconds = int64(int32(n)) * secondsPerDay
	}
	if l.kind == timestamp && seconds > math.MinInt64/int64(1e9) && seconds < math.MaxInt64/int64(1e9) {
		return record.AppendTime(dst, seconds*1e9+nanos), true
	}
	switch t := time.Unix(seconds, nanos).UTC(); {
	case seconds <= firstSecond || seconds >= endSecond:
		return dst, false
	case l.kind == timestamp:
		return t.AppendFormat(dst, time.RFC3339Nano), true
	case l.kind == localTimestamp:
		return t.AppendFormat(dst, time.DateOnly+"T"+clockLayout), true
	case l.kind == date && n == int64(int32(n)):
		return t.AppendFormat(dst, time.DateOnly), true
	case l.kind == timeOfDay && n >= 0 && seconds < secondsPerDay:
		return t.AppendFormat(dst, clockLayout), true
	}
	return dst, false
}

// parseTime undoes appendTime. It drops what is finer than the type's unit.
func (l logical) parseTime(text []byte) (n int64, ok bool) {
	if l.kind == timeOfDay {
		text = append([]byte("1970-01-01T"), text...)
	}
	if _, isNumber := record.ParseNumber(text); isNumber {
		return 0, false
	}
	ns, err := record.ParseTime(text)
	t := time.Unix(0, ns)
	// Years such as 9999 lie beyond the nanoseconds in an int64.
	for _, layout := range [...]string{time.RFC3339, time.DateOnly + "T" + clockLayout, time.DateOnly} {
		if err != nil {
			t, err = time.Parse(layout, string(text))
		}
	}
	if err != nil {
		return 0, false
	}
	if l.kind == date {
		return t.Truncate(secondsPerDay*time.Second).Unix() / secondsPerDay, true
	}
	n = t.Unix()*l.perSecond + int64(t.Nanosecond())/(1e9/l.perSecond)
	return n, l.perSecond < 1e9 || time.Unix(0, n).Equal(t)
}

// appendDecimal appends a big-endian two's-complement number, with scale digits after the point.
func (l logical) appendDecimal(dst, raw []byte) []byte {
	var buf [24]byte
	var digits []byte
	negative := len(raw) > 0 && raw[0] >= 0x80
	if len(raw) <= 8 {
		var n int64
		if negative {
			n = -1
		}
		for _, b := range raw {
			n = n<<8 | int64(b)
		}
		digits = strconv.AppendInt(buf[:0], n, 10)
	} else {
		digits = avro.RatFromBytes(raw, 0).Num().Append(nil, 10)
	}
	if negative {
		dst, digits = append(dst, '-'), digits[1:]
	}
	whole := max(len(digits)-l.scale, 0)
	if dst = append(dst, digits[:whole]...); whole == 0 {
		dst = append(dst, '0')
	}
	if l.scale > 0 {
		dst = append(dst, '.')
		for range l.scale - len(digits) {
			dst = append(dst, '0')
		}
	}
	return append(dst, digits[whole:]...)
}

// decimalBytes undoes appendDecimal for a JSON number. It gives size bytes, or the fewest if size is 0.
func (l logical) decimalBytes(number []byte, size int) ([]byte, error) {
	exponent := bytes.IndexAny(number, "eE")
	if len(number) > 2*maxPrecision || exponent >= 0 && len(number)-exponent > len("e-9999") {
		return nil, errors.New("has too many digits for a decimal")
	}
	r, ok := new(big.Rat).SetString(string(number))
	if !ok {
		return nil, errors.New("is not a number")
	}
	if r.Mul(r, new(big.Rat).SetInt(powerOfTen(l.scale))); !r.IsInt() {
		return nil, fmt.Errorf("has more than the decimal's %d digits after the point; round it first", l.scale)
	}
	n := r.Num()
	magnitude := n
	if n.Sign() < 0 {
		magnitude = new(big.Int).Not(n)
	}
	least := magnitude.BitLen()/8 + 1
	if n.CmpAbs(powerOfTen(l.precision)) >= 0 || size > 0 && least > size {
		return nil, fmt.Errorf("has more than the decimal's %d digits", l.precision)
	}
	raw := magnitude.FillBytes(make([]byte, max(size, least)))
	if n.Sign() < 0 {
		for i := range raw {
			raw[i] = ^raw[i]
		}
	}
	return raw, nil
}

func powerOfTen(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

func appendUUID(dst, raw []byte) []byte {
	for i, b := range raw {
		if i == 4 || i == 6 || i == 8 || i == 10 {
			dst = append(dst, '-')
		}
		dst = hex.AppendEncode(dst, []byte{b})
	}
	return dst
}

func parseUUID(text []byte) ([]byte, error) {
	return hex.AppendDecode(nil, bytes.ReplaceAll(text, []byte("-"), nil))
}
