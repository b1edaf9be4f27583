package expr

import (
	"math"
	"math/bits"
	"slices"

	"github.com/brume-edge/brume/plugins/internal/numeric"
	"github.com/brume-edge/brume/sdk/go/actor"
)

func compare(o op, a, b actor.Value) bool {
	if !a.Present() || !b.Present() {
		return false
	}
	if a.Kind() != b.Kind() {
		if a, b = number(a), number(b); !a.Present() || !b.Present() {
			return o == unequal
		}
	} else if a.Kind() == actor.KindString {
		if o == equal || o == unequal {
			return numeric.Equal(a, b) == (o == equal)
		}
		if x, y := number(a), number(b); x.Present() && y.Present() {
			a, b = x, y
		}
	}
	switch order := a.Compare(b); o {
	case equal:
		return order == 0
	case unequal:
		return order != 0
	case less:
		return order < 0
	case atMost:
		return order <= 0
	case greater:
		return order > 0
	default:
		return order >= 0
	}
}

// number reads text such as "0071" as a number, and a bool as 1 or 0. It gives a missing value for what isn't one.
func number(v actor.Value) actor.Value {
	if v.IsNumber() {
		return v
	}
	if b, ok := v.Bool(); ok {
		if b {
			return actor.IntValue(1)
		}
		return actor.IntValue(0)
	}
	if !v.Present() {
		return actor.Value{}
	}
	// A whole number past 64 bits is JSON, and becomes a float.
	n, _ := actor.StringValue(v.String()).Number()
	return n
}

// float returns a number as a float.
func float(n actor.Value) float64 {
	x, _ := n.Float()
	return x
}

// finite returns x, or a missing value for NaN or an infinity. It has no negative zero.
func finite(x float64) actor.Value {
	switch {
	case math.IsNaN(x) || math.IsInf(x, 0):
		return actor.Value{}
	case x == 0:
		return actor.FloatValue(0)
	}
	return actor.FloatValue(x)
}

// small returns a whole number of up to 32 bits, as most readings are. No sum or product of two overflows.
func small(v actor.Value) (n int64, ok bool) {
	if v.Kind() != actor.KindInt {
		return 0, false
	}
	n, _ = v.Int()
	return n, n == int64(int32(n))
}

func calculate(o op, a, b actor.Value) actor.Value {
	if m, ok := small(a); ok {
		switch n, ok := small(b); {
		case !ok:
		case o == plus:
			return actor.IntValue(m + n)
		case o == minus:
			return actor.IntValue(m - n)
		case o == times:
			return actor.IntValue(m * n)
		case o == divide && n != 0 && m%n != 0:
			return actor.FloatValue(float64(m) / float64(n))
		}
	}
	if a, b = number(a), number(b); !a.Present() || !b.Present() {
		return actor.Value{}
	}
	// Counters and times in nanoseconds are too large for a float to tell from their neighbours.
	if a.Kind() != actor.KindFloat && b.Kind() != actor.KindFloat {
		m, _ := numeric.Widen(a)
		n, _ := numeric.Widen(b)
		if exact, ok := calculateWhole(o, m, n); ok {
			return exact.Value()
		}
	}
	switch x, y := float(a), float(b); o {
	case plus:
		return finite(x + y)
	case minus:
		return finite(x - y)
	case times:
		return finite(x * y)
	case divide:
		return finite(x / y)
	default:
		rest := math.Mod(x, y)
		if rest != 0 && (rest < 0) != (y < 0) {
			rest += y
		}
		return finite(rest)
	}
}

// calculateWhole is false unless the result is a whole number that it can work out exactly.
func calculateWhole(o op, m, n numeric.Wide) (_ numeric.Wide, ok bool) {
	x, y, opposed := magnitude(m), magnitude(n), (m.High < 0) != (n.High < 0)
	switch {
	case o == plus:
		return m.Plus(n), true
	case o == minus:
		return m.Minus(n), true
	case o == times:
		high, low := bits.Mul64(x, y)
		return withSign(low, opposed), high == 0
	case y == 0:
		return m, false
	case o == divide:
		return withSign(x/y, opposed), x%y == 0
	}
	// The remainder has the divisor's sign, so that (now - before) % 65536 is a counter's step across its wrap.
	rest := x % y
	if rest != 0 && opposed {
		rest = y - rest
	}
	return withSign(rest, n.High < 0), true
}

// magnitude is for a number that fits an int64 or a uint64.
func magnitude(n numeric.Wide) uint64 {
	if n.High < 0 {
		return -n.Low
	}
	return n.Low
}

func withSign(size uint64, negative bool) numeric.Wide {
	if negative {
		return numeric.Wide{}.Minus(numeric.Wide{Low: size})
	}
	return numeric.Wide{Low: size}
}

func abs(args []actor.Value) actor.Value {
	if zero := actor.IntValue(0); args[0].Compare(zero) < 0 {
		return calculate(minus, zero, args[0])
	}
	return args[0]
}

func least(args []actor.Value) actor.Value    { return slices.MinFunc(args, actor.Value.Compare) }
func greatest(args []actor.Value) actor.Value { return slices.MaxFunc(args, actor.Value.Compare) }
func floor(args []actor.Value) actor.Value    { return toWhole(args[0], math.Floor) }
func ceil(args []actor.Value) actor.Value     { return toWhole(args[0], math.Ceil) }

func toWhole(n actor.Value, rounding func(float64) float64) actor.Value {
	if n.Kind() != actor.KindFloat {
		return n
	}
	n = finite(rounding(float(n)))
	if whole, ok := n.Int(); ok {
		return actor.IntValue(whole)
	}
	return n
}

// maxDigits is the highest power of ten that a float holds exactly.
const maxDigits = 22

// round goes by a number as it is written, with halves away from zero. So 2.675 gives 2.68, though the float is a
// little less than 2.675.
func round(args []actor.Value) actor.Value {
	n, digits, ok := args[0], int64(0), true
	if len(args) > 1 {
		digits, ok = args[1].Int()
	}
	switch {
	case !ok || digits < -maxDigits || digits > maxDigits:
		return actor.Value{}
	case digits == 0:
		return toWhole(n, math.Round)
	case digits > 0 && n.Kind() != actor.KindFloat:
		return n
	}
	// Of up and down, one is 1. Each step below thus rounds once.
	up, down := math.Pow10(int(max(digits, 0))), math.Pow10(int(max(-digits, 0)))
	size := math.Abs(float(n))
	units := math.Floor(size * up / down)
	if units >= 1<<52 {
		return n // It has no digits that far down.
	}
	if size >= (units+0.5)*down/up {
		units++
	}
	return finite(math.Copysign(units*down/up, float(n)))
}

// bit reads a negative number as two's complement, as a signed status word is.
func bit(args []actor.Value) actor.Value {
	word, isWhole := numeric.Widen(args[0])
	place, ok := args[1].Uint()
	if !isWhole || !ok || place > 63 {
		return actor.Value{}
	}
	return actor.BoolValue(word.Low>>place&1 == 1)
}
