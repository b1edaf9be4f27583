package aggregate

import (
	"errors"
	"slices"
	"time"

	"github.com/brume-edge/brume/sdk/go/actor"
)

// heldLayout names the parts of [Values].
const heldLayout actor.Layout = 1

// gapField is metadata that says that a record's nulls are values that could not be read. Other nulls, such as the
// empty cells of a file, say nothing.
const gapField = "@brume_gap"

// A Held is an aggregate whose readings hold until the next: time_mean, integral, time_in or delta. [Set.Add] only
// notes that it had a reading. The caller puts the readings in order, and tells it what happened between them.
type Held struct {
	*aggregate
	// index is its place in a summary.
	index, limit int
}

// Held returns the aggregates whose readings hold.
func (s *Set) Held() []Held { return s.held }

// Counts reports whether it is delta, which needs the reading before however old that is.
func (h Held) Counts() bool { return h.function == delta }

// Hold adds that a value held for a time.
func (h Held) Hold(to Summary, v actor.Value, d time.Duration) {
	p := &to[h.index]
	switch p.n++; p.function {
	case integral:
		x, _ := v.Float()
		p.total.addProduct(x, float64(d))
		p.held += d
	case timeIn:
		p.times().add(v.String(), int64(d))
		p.trimTimes(h.limit)
	}
}

// Step adds a counter's increase between two readings.
func (h Held) Step(to Summary, before, after actor.Value) {
	p := &to[h.index]
	if p.n++; p.function != delta {
		return
	}
	switch fell := after.Compare(before) < 0; {
	case fell && h.argument.Present():
		p.total.merge(h.modulus())
		fallthrough
	case !fell:
		p.total.add(after)
		p.total.subtract(before)
	case after.Compare(actor.IntValue(0)) > 0:
		p.total.add(after)
	}
}

// modulus is exact for a counter of 64 bits too, whose modulus can only be given as a float.
func (h Held) modulus() (t total) {
	if x, _ := h.argument.Float(); x == 1<<64 && h.argument.Kind() == actor.KindFloat {
		return total{high: 1}
	}
	t.add(h.argument)
	return t
}

// inRange refuses a reading that a counter with this modulus cannot have. A signed one goes down to minus half of it.
func (h Held) inRange(v actor.Value) error {
	x, _ := v.Float()
	if modulus, ok := h.argument.Float(); ok && (x > modulus || x < -modulus/2) {
		return errors.New("the counter reads " + v.String() + ", which its modulus rules out; " +
			"give the number at which it wraps to 0")
	}
	return nil
}

func (p *partial) times() *tally[string] {
	if p.byValue == nil {
		p.byValue = new(tally[string])
	}
	return p.byValue
}

// trimTimes keeps the values that sort first, whose times are then complete in whatever order they came.
func (p *partial) trimTimes(limit int) {
	if times := p.times(); len(*times) > limit {
		*times, p.cut = (*times)[:limit], true
	}
}

// Values has a value for each of [Set.Held], which is missing where there is none, and null where a gap begins.
type Values []actor.Value

// Given reports whether v is a value or a gap.
func Given(v actor.Value) bool { return v.Kind() != actor.KindMissing }

// HeldValues appends what a row gives the aggregates that hold.
func (s *Set) HeldValues(to Values, row *Row) Values {
	for _, h := range s.held {
		v := row.values[h.index]
		if x, _ := v.Float(); v.Kind() == actor.KindFloat && x == 0 {
			v = actor.IntValue(0) // -0 is not a state of its own.
		} else if !v.Present() && !row.gap {
			v = actor.Value{}
		}
		to = append(to, v)
	}
	return to
}

// A Layout reads lists that have a part for each of [Set.Held], and were stored before an edit.
type Layout struct {
	stored  int
	indexes []int
}

// EncodeLayout writes which aggregates the lists that follow are for. There are n.
func EncodeLayout(e *actor.Encoder, n int) {
	e.Int(int64(n))
	e.Layout(heldLayout)
}

// DecodeLayout reads what EncodeLayout wrote.
func DecodeLayout(d *actor.Decoder) Layout { return Layout{int(d.Int()), d.Layout(heldLayout)} }

// DecodeList reads one list into the memory of to. The part of an aggregate that is new is the zero value.
func DecodeList[T any](d *actor.Decoder, l Layout, to []T, part func(*actor.Decoder) T) []T {
	to = slices.Grow(to[:0], l.stored)
	for range l.stored {
		to = append(to, part(d))
	}
	if l.indexes == nil {
		return to
	}
	moved := make([]T, len(l.indexes))
	for i, index := range l.indexes {
		if index >= 0 {
			moved[i] = to[index]
		}
	}
	return moved
}
