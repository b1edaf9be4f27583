package actor

import (
	"cmp"
	"math"
)

// Equal reports whether v and w are the same by [Value.Compare].
func (v Value) Equal(w Value) bool {
	if v.kind == w.kind && v.kind != KindFloat {
		return v.bits == w.bits && (v.kind < KindString || v.text == w.text)
	}
	return v.Compare(w) == 0
}

// Compare returns -1, 0 or 1 as v is less than, equal to or greater than w.
// Numbers compare by value, exactly even between an int and a float, with NaN
// below the rest. Text, JSON, lists and tables compare by their bytes.
// Values of different kinds are in the order of their kinds.
func (v Value) Compare(w Value) int {
	if v.kind == KindJSON || w.kind == KindJSON {
		if v.isLargeUint() {
			return compareLarge(v, w)
		} else if w.isLargeUint() {
			return -compareLarge(w, v)
		}
	}
	switch {
	case v.kind == KindInt && w.kind == KindFloat:
		return compareMixed(int64(v.bits), math.Float64frombits(w.bits))
	case v.kind == KindFloat && w.kind == KindInt:
		return -compareMixed(int64(w.bits), math.Float64frombits(v.bits))
	case v.kind != w.kind:
		return cmp.Compare(v.kind, w.kind)
	case v.kind == KindFloat:
		return cmp.Compare(math.Float64frombits(v.bits), math.Float64frombits(w.bits))
	case v.bits != w.bits:
		return cmp.Compare(int64(v.bits), int64(w.bits))
	}
	return cmp.Compare(v.text, w.text)
}

// compareLarge compares a uint64 that is too large for an int64 with any value.
func compareLarge(v, w Value) int {
	if m, ok := w.Uint(); ok {
		n, _ := v.Uint()
		return cmp.Compare(n, m)
	}
	if f, _ := w.Float(); f >= 1<<64 || w.kind > KindFloat {
		return -1
	}
	return 1
}

// compareMixed avoids converting n, which would round it beyond 2⁵³.
func compareMixed(n int64, f float64) int {
	switch {
	case math.IsNaN(f) || f < -1<<63:
		return 1
	case f >= 1<<63:
		return -1
	}
	whole := math.Trunc(f)
	if n != int64(whole) {
		return cmp.Compare(n, int64(whole))
	}
	return cmp.Compare(whole, f)
}
