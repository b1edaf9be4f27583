// Package numeric is how the standard actors compare and add numbers, which may come as text or pass an int64.
package numeric

import (
	"strings"

	"github.com/brume-edge/brume/sdk/go/actor"
)

// Equal reports whether two values are the same, reading text as a number if the other is one.
// Two texts such as "1.10" and "1.1" may be identifiers, so they are numbers only if one has a sign.
func Equal(a, b actor.Value) bool {
	if a.Equal(b) {
		return true
	}
	if a.Kind() != actor.KindString && b.Kind() != actor.KindString || !signed(a).IsNumber() && !signed(b).IsNumber() {
		return false
	}
	x, _ := a.Number()
	y, _ := b.Number()
	return x.Equal(y)
}

// Compare is the order of a set of distinct values, in which text with a sign is a number.
func Compare(a, b actor.Value) int {
	if a.Kind() == actor.KindString || b.Kind() == actor.KindString {
		a, b = signed(a), signed(b)
	}
	return a.Compare(b)
}

// signed returns the number in text such as "+21.50" or "2.15e+01", and any other value as it is.
func signed(v actor.Value) actor.Value {
	if v.Kind() == actor.KindString {
		if n, ok := v.Number(); ok && strings.ContainsAny(v.String(), "+-") {
			return n
		}
	}
	return v
}
