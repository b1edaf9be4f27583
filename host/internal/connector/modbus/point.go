package modbus

import (
	"bytes"
	"errors"
	"math"
	"math/big"
	"slices"
	"strconv"

	"github.com/brume-edge/brume/host/internal/connector/modbus/bus"
	"github.com/brume-edge/brume/host/internal/format/json"
)

type kind uint8

const (
	unsigned kind = iota
	signed
	float
	flag
	text
)

// A point is a checked tag: where it is, and how its bytes become a value.
type point struct {
	name string
	bus.Span
	kind kind
	// order says where each of the value's bytes arrives, from the most significant or the first character on.
	order []int
	// bit is the bit of a flag in a register, or -1 if any bit makes it true.
	bit int
	// scale and offset are both nil, or neither is.
	scale, offset *big.Rat

	// value is the JSON from this poll, or empty. Then fault says why, if the tag itself is to blame.
	value []byte
	fault error
}

// usualOrders apply to values of any size: as they are, registers reversed, bytes swapped in each register, and both.
var usualOrders = []string{"ABCD", "CDAB", "BADC", "DCBA"}

// byteOrder returns a point's order from its letters, or nil if they make none.
func byteOrder(letters string, p *point) []int {
	order := make([]int, 2*p.Count)
	usual := slices.Index(usualOrders, letters)
	if p.kind == text && len(letters) == 2 {
		usual = slices.Index([]string{"AB", "", "BA"}, letters)
	}
	for i := range order {
		if usual < 0 {
			if order[i] = bytes.IndexByte([]byte(letters), byte('A'+i)); order[i] < 0 || len(letters) != len(order) {
				return nil
			}
			continue
		}
		register, half := i/2, i%2
		// Devices that store numbers with their low register first still store text from its start.
		if usual&1 != 0 && p.kind != text {
			register = p.Count - 1 - register
		}
		order[i] = 2*register + (half ^ usual>>1)
	}
	return order
}

var errNotFinite = errors.New("its value is NaN or infinite; if the device shows a number, check order and address")

// take sets the point's value from the data of a span that covers it.
func (p *point) take(from bus.Span, data []byte) {
	at := p.Start - from.Start
	if p.Table.HasBits() {
		p.value, p.fault = strconv.AppendBool(p.value[:0], data[at/8]>>(at%8)&1 != 0), nil
		return
	}
	p.value, p.fault = p.appendValue(p.value[:0], data[2*at:])
}

func (p *point) appendValue(dst, data []byte) ([]byte, error) {
	if p.kind == text {
		chars := make([]byte, len(p.order))
		for i, at := range p.order {
			chars[i] = data[at]
		}
		chars, _, _ = bytes.Cut(chars, []byte{0})
		return json.AppendString(dst, bytes.TrimRight(chars, " ")), nil
	}
	var bits uint64
	for _, at := range p.order {
		bits = bits<<8 | uint64(data[at])
	}
	switch size := 16 * p.Count; p.kind {
	case flag:
		if p.bit >= 0 {
			bits &= 1 << p.bit
		}
		return strconv.AppendBool(dst, bits != 0), nil
	case signed:
		dst = strconv.AppendInt(dst, int64(bits<<(64-size))>>(64-size), 10)
	case float:
		f := math.Float64frombits(bits)
		if size == 32 {
			// The shortest digits that mean the same float32, so that 21.7 is not 21.700000762939453.
			digits := strconv.FormatFloat(float64(math.Float32frombits(uint32(bits))), 'g', -1, 32)
			f, _ = strconv.ParseFloat(digits, 64)
		}
		if math.IsNaN(f) || math.IsInf(f, 0) {
			return dst, errNotFinite
		}
		dst = json.AppendFloat(dst, f)
	default:
		dst = strconv.AppendUint(dst, bits, 10)
	}
	return p.scaled(dst)
}

// scaled replaces a number with its scaled value. It rounds only once, so that 3 × 0.1 is 0.3.
func (p *point) scaled(number []byte) ([]byte, error) {
	if p.scale == nil {
		return number, nil
	}
	exact, _ := new(big.Rat).SetString(string(number))
	exact.Add(exact.Mul(exact, p.scale), p.offset)
	if exact.IsInt() && exact.Num().BitLen() <= 64 {
		return exact.Num().Append(number[:0], 10), nil
	}
	if f, _ := exact.Float64(); !math.IsInf(f, 0) {
		return json.AppendFloat(number[:0], f), nil
	}
	return number[:0], errNotFinite
}
