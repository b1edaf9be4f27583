package pattern

import (
	"math"

	"github.com/brume-edge/brume/plugins/internal/numeric"
	"github.com/brume-edge/brume/sdk/go/actor"
)

type op uint8

const (
	literal op = iota
	field
	recalled
	not
	and
	or
	equal
	unequal
	less
	atMost
	greater
	atLeast
	abs
	plus
	minus
	times
	divide
)

// An expr is a condition or a part of one.
type expr struct {
	op          op
	shape       shape
	left, right *expr
	value       actor.Value // of a literal
	index       int         // of a field or a recalled value
}

// holds reports whether e is true of a record's fields and the values recalled from earlier steps.
func (e *expr) holds(fields, memory []actor.Value) bool {
	switch e.op {
	case not:
		return !e.left.holds(fields, memory)
	case and:
		return e.left.holds(fields, memory) && e.right.holds(fields, memory)
	case or:
		return e.left.holds(fields, memory) || e.right.holds(fields, memory)
	case equal, unequal, less, atMost, greater, atLeast:
		a, b := e.left.eval(fields, memory), e.right.eval(fields, memory)
		if e.left.shape == nullShape || e.right.shape == nullShape {
			same := a.Present() == b.Present()
			return e.op == equal && same || e.op == unequal && !same
		}
		return compare(e.op, a, b)
	default:
		return compare(equal, e.eval(fields, memory), actor.BoolValue(true))
	}
}

// eval never fails: what can't be worked out is missing.
func (e *expr) eval(fields, memory []actor.Value) actor.Value {
	switch e.op {
	case literal:
		return e.value
	case field:
		return fields[e.index]
	case recalled:
		return memory[e.index]
	case abs:
		n, zero := number(e.left.eval(fields, memory)), actor.IntValue(0)
		if n.Compare(zero) < 0 {
			return calculate(minus, zero, n)
		}
		return n
	case plus, minus, times, divide:
		return calculate(e.op, number(e.left.eval(fields, memory)), number(e.right.eval(fields, memory)))
	default:
		return actor.BoolValue(e.holds(fields, memory))
	}
}

// recalls reports whether e depends on an earlier step.
func (e *expr) recalls() bool {
	return e != nil && (e.op == recalled || e.left.recalls() || e.right.recalls())
}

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
	// A whole number past 64 bits is JSON, and becomes a float.
	n, _ := actor.StringValue(v.String()).Number()
	return n
}

func calculate(o op, a, b actor.Value) actor.Value {
	if !a.Present() || !b.Present() {
		return actor.Value{}
	}
	// Counters and times in nanoseconds are too large for a float to tell from their neighbours.
	if (o == plus || o == minus) && a.Kind() != actor.KindFloat && b.Kind() != actor.KindFloat {
		m, _ := numeric.Widen(a)
		n, _ := numeric.Widen(b)
		if o == plus {
			return m.Plus(n).Value()
		}
		return m.Minus(n).Value()
	}
	x, _ := a.Float()
	y, _ := b.Float()
	switch o {
	case plus:
		x += y
	case minus:
		x -= y
	case times:
		x *= y
	default:
		x /= y
	}
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return actor.Value{}
	}
	return actor.FloatValue(x)
}
