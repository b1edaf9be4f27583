package aggregate

import (
	"math"
	"math/bits"

	"github.com/brume-edge/brume/sdk/go/actor"
)

// A total adds integers exactly, in 128 bits, so that overflow does not depend on their order. Floats are summed
// separately, with compensation for rounding.
type total struct {
	high, low     int64
	float, excess float64
}

func (t *total) add(v actor.Value) {
	switch v.Kind() {
	case actor.KindInt:
		n, _ := v.Int()
		t.addInt(n>>63, n)
	case actor.KindJSON:
		n, _ := v.Uint()
		t.addInt(0, int64(n))
	default:
		f, _ := v.Float()
		t.addFloat(f)
	}
}

func (t *total) subtract(v actor.Value) {
	var u total
	u.add(v)
	t.merge(total{high: ^u.high, low: ^u.low, float: -u.float})
	t.addInt(0, 1) // -n is ^n + 1.
}

// addProduct adds x × y with its rounding error, so that a value that never changes is its own mean.
func (t *total) addProduct(x, y float64) {
	product := float64(x * y)
	t.addFloat(product)
	t.excess += math.FMA(x, y, -product)
}

// quotient divides a total of products.
func (t total) quotient(by float64) float64 {
	q := t.float / by
	return q + (math.FMA(-q, by, t.float)+t.excess)/by
}

func (t *total) merge(u total) {
	t.addInt(u.high, u.low)
	t.addFloat(u.float)
	t.excess += u.excess
}

func (t *total) addInt(high, low int64) {
	sum, carry := bits.Add64(uint64(t.low), uint64(low), 0)
	t.high, t.low = t.high+high+int64(carry), int64(sum)
}

// addFloat is Knuth's two-sum.
func (t *total) addFloat(f float64) {
	sum := t.float + f
	part := sum - t.float
	t.excess += (t.float - (sum - part)) + (f - part)
	t.float = sum
}

func (t total) whole() bool { return t.float == 0 && t.excess == 0 }

// exact reports whether the total is low and nothing more.
func (t total) exact() bool { return t.high == t.low>>63 && t.whole() }

func (t total) value() actor.Value {
	if t.exact() {
		return actor.IntValue(t.low)
	}
	if t.whole() && t.high == 0 {
		return actor.UintValue(uint64(t.low))
	}
	return actor.FloatValue(t.rounded())
}

// over divides by n. A whole quotient of integers stays exact.
func (t total) over(n int64) actor.Value {
	if t.exact() && t.low%n == 0 {
		return actor.IntValue(t.low / n)
	}
	if t.whole() && t.high >= 0 && t.high < n {
		if quotient, rest := bits.Div64(uint64(t.high), uint64(t.low), uint64(n)); rest == 0 {
			return actor.UintValue(quotient)
		}
	}
	return actor.FloatValue(t.rounded() / float64(n))
}

func (t total) rounded() float64 {
	t.addFloat(math.Ldexp(float64(t.high-t.low>>63), 64)) // low is signed here
	t.addFloat(float64(t.low))
	return t.float + t.excess
}
