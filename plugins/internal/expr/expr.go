// Package expr is the language in which the standard actors take conditions and calculations.
package expr

import (
	"slices"

	"github.com/brume-edge/brume/sdk/go/actor"
)

type op uint8

const (
	literal op = iota
	field
	recalled
	recordKey
	recordTime
	not
	and
	or
	equal
	unequal
	less
	atMost
	greater
	atLeast
	among
	plus
	minus
	times
	divide
	modulo
	choose
	coalesce
	call
)

// An Expr is an expression, or a part of one. It serves one goroutine.
type Expr struct {
	op    op
	shape shape
	args  []*Expr
	// value is that of a literal.
	value actor.Value
	// A field or a recalled value has a name, and an index among the values of an Env.
	name  reference
	index int
	// A call keeps the memory for its arguments' values.
	function *function
	values   []actor.Value
}

// Env has the values that an expression reads, at the indexes that its Scope gave.
type Env struct {
	Fields, Recalled []actor.Value
	Key              string
	Time             actor.Time
}

// Holds reports whether a condition is true.
func (e *Expr) Holds(env *Env) bool {
	switch e.op {
	case not:
		return !e.args[0].Holds(env)
	case and:
		return e.args[0].Holds(env) && e.args[1].Holds(env)
	case or:
		return e.args[0].Holds(env) || e.args[1].Holds(env)
	case equal, unequal, less, atMost, greater, atLeast:
		return e.relates(e.op, e.args[0].Value(env), e.args[1], env)
	case among:
		sought := e.args[0].Value(env)
		return slices.ContainsFunc(e.args[1:], func(item *Expr) bool { return e.relates(equal, sought, item, env) })
	default:
		return compare(equal, e.Value(env), actor.BoolValue(true))
	}
}

// relates compares a, the value of e's first argument, with another of its arguments.
func (e *Expr) relates(o op, a actor.Value, other *Expr, env *Env) bool {
	b := other.Value(env)
	if e.args[0].shape == nullShape || other.shape == nullShape {
		same := a.Present() == b.Present()
		return o == equal && same || o == unequal && !same
	}
	return compare(o, a, b)
}

// Value never fails: what can't be worked out is missing.
func (e *Expr) Value(env *Env) actor.Value {
	switch e.op {
	case literal:
		return e.value
	case field:
		return env.Fields[e.index]
	case recalled:
		return env.Recalled[e.index]
	case recordKey:
		return actor.StringValue(env.Key)
	case recordTime:
		return actor.TimeValue(env.Time)
	case plus, minus, times, divide, modulo:
		return calculate(e.op, e.args[0].operand(env), e.args[1].operand(env))
	case choose:
		rest := e.args
		for ; len(rest) > 1; rest = rest[2:] {
			if rest[0].Holds(env) {
				return rest[1].Value(env)
			}
		}
		return rest[0].Value(env)
	case coalesce:
		for _, arg := range e.args {
			if v := arg.Value(env); v.Present() {
				return v
			}
		}
		return actor.Value{}
	case call:
		return e.call(env)
	default:
		return actor.BoolValue(e.Holds(env))
	}
}

// operand is Value with no call for a field, which most operands are.
func (e *Expr) operand(env *Env) actor.Value {
	if e.op == field {
		return env.Fields[e.index]
	}
	return e.Value(env)
}

func (e *Expr) call(env *Env) actor.Value {
	for i, arg := range e.args {
		v := arg.operand(env)
		if e.function.wants(i, len(e.args)) == numberShape {
			v = number(v)
		}
		if !v.Present() {
			return actor.Value{}
		}
		e.values[i] = v
	}
	return e.function.apply(e.values)
}

// Recalls reports whether e depends on an earlier step of a pattern. It is false for nil.
func (e *Expr) Recalls() bool { return e.has(recalled) }

// ReadsKey reports whether e needs the Key of its Env. It is false for nil.
func (e *Expr) ReadsKey() bool { return e.has(recordKey) }

func (e *Expr) has(o op) bool {
	return e != nil && (e.op == o || slices.ContainsFunc(e.args, func(arg *Expr) bool { return arg.has(o) }))
}
