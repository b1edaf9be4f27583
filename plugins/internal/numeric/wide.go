package numeric

import (
	"math"
	"math/bits"

	"github.com/brume-edge/brume/sdk/go/actor"
)

// A Wide is a signed integer of 128 bits, which holds any sum of int64s and uint64s.
type Wide struct {
	High int64
	Low  uint64
}

// Widen returns v if it is a whole number that fits an int64 or a uint64.
func Widen(v actor.Value) (Wide, bool) {
	if n, ok := v.Int(); ok {
		return Wide{n >> 63, uint64(n)}, true
	}
	n, ok := v.Uint()
	return Wide{0, n}, ok
}

// Plus returns w + x.
func (w Wide) Plus(x Wide) Wide {
	low, carry := bits.Add64(w.Low, x.Low, 0)
	return Wide{w.High + x.High + int64(carry), low}
}

// Minus returns w - x.
func (w Wide) Minus(x Wide) Wide {
	low, borrow := bits.Sub64(w.Low, x.Low, 0)
	return Wide{w.High - x.High - int64(borrow), low}
}

// Value returns w, exactly if it fits an int64 or a uint64.
func (w Wide) Value() actor.Value {
	switch w.High {
	case int64(w.Low) >> 63:
		return actor.IntValue(int64(w.Low))
	case 0:
		return actor.UintValue(w.Low)
	}
	return actor.FloatValue(math.Ldexp(float64(w.High), 64) + float64(w.Low))
}
