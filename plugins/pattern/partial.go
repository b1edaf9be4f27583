package pattern

import (
	"slices"
	"strconv"

	"github.com/brume-edge/brume/plugins/internal/numeric"
	"github.com/brume-edge/brume/sdk/go/actor"
)

// A partial is one way of matching the first steps. Its slices are never
// changed, so the partials that branch from it can share them.
type partial struct {
	start actor.Time
	// picks are the records taken so far, of which the last count belong to the current step.
	picks []pick
	count int
	// blocked is set if a forbidden record has come since the last pick.
	blocked bool
	// memory has a value for each of the plan's recalls.
	memory []actor.Value
	// seen are the values of the step's distinct field so far, in order of value.
	seen []actor.Value
}

type pick struct {
	step   int
	serial int64
}

func (m *partial) first() int64 { return m.picks[0].serial }
func (m *partial) last() pick   { return m.picks[len(m.picks)-1] }

// complete reports whether m has all the records that a match needs.
func (p *plan) complete(m *partial) bool {
	i := m.last().step
	return i == len(p.steps)-1 && m.count >= p.steps[i].min && !m.blocked
}

// take returns m with a record added to step i, if it fits there.
func (p *plan) take(m *partial, i int, r *record) (next partial, ok bool) {
	s, begun := &p.steps[i], len(m.picks) > 0
	if s.directly && begun && m.last().serial != r.serial-1 || !s.passes(r, m.memory) {
		return next, false
	}
	next = partial{start: m.start, count: 1, memory: m.memory}
	if begun && m.last().step == i {
		next.count, next.seen = m.count+1, m.seen
	}
	if s.distinct >= 0 {
		value := r.fields[s.distinct]
		at, seen := slices.BinarySearchFunc(next.seen, value, numeric.Compare)
		if seen || !value.Present() {
			return next, false
		}
		if next.seen = slices.Insert(slices.Clip(next.seen), at, value); next.count == s.max {
			next.seen = nil
		}
	}
	if s.remembered {
		next.memory = make([]actor.Value, len(p.recalls))
		copy(next.memory, m.memory)
		for at, recall := range p.recalls {
			if recall.step == i {
				next.memory[at] = r.fields[recall.field]
			}
		}
	}
	next.picks = append(slices.Clip(m.picks), pick{i, r.serial})
	return next, true
}

// branch appends what m can become with a record, best first: it moves on to
// the next step, or repeats its step, or passes over the record.
func (p *plan) branch(out []partial, m partial, r *record) []partial {
	i := m.last().step
	s, isLast := &p.steps[i], i == len(p.steps)-1
	canRepeat := m.count < s.max
	if m.count >= s.min && !m.blocked && !isLast {
		if next, ok := p.take(&m, i+1, r); ok {
			if out = append(out, next); p.indifferent(i+1) && (!canRepeat || !s.remembered) {
				return out
			}
		}
	}
	if canRepeat {
		if next, ok := p.take(&m, i, r); ok {
			if out = append(out, next); p.indifferent(i) {
				return out
			}
		}
	}
	m.blocked = m.blocked || slices.ContainsFunc(s.forbidden, func(t test) bool { return t.passes(r, m.memory) })
	canGoOn := m.count >= s.min && !m.blocked && (isLast || !p.steps[i+1].directly)
	if canGoOn || canRepeat && !s.directly {
		out = append(out, m)
	}
	return out
}

// touches reports whether a record fits m's step, the next, or an absent one between them.
func (p *plan) touches(m *partial, r *record) bool {
	i := m.last().step
	s := &p.steps[i]
	return m.count < s.max && s.passes(r, m.memory) || i+1 < len(p.steps) && p.steps[i+1].passes(r, m.memory) ||
		slices.ContainsFunc(s.forbidden, func(t test) bool { return t.passes(r, m.memory) })
}

// appendFuture appends everything that decides how m can continue, so that equivalent partials can be merged.
func (m *partial) appendFuture(dst []byte, r *record) []byte {
	dst = strconv.AppendInt(append(dst, byte(m.last().step)), int64(m.count), 10)
	dst = strconv.AppendBool(strconv.AppendBool(dst, m.blocked), m.last().serial == r.serial)
	for _, values := range [][]actor.Value{m.memory, m.seen} {
		for _, v := range values {
			text := v.String()
			dst = strconv.AppendInt(append(dst, byte(v.Kind())), int64(len(text)), 10)
			dst = append(append(dst, ':'), text...)
		}
	}
	return dst
}

// size is an upper bound on m's stored size.
func (m *partial) size() int {
	size := 64 + 9*len(m.picks)
	for _, values := range [][]actor.Value{m.memory, m.seen} {
		for _, v := range values {
			if size += 9; v.Kind() >= actor.KindString {
				size += len(v.String())
			}
		}
	}
	return size
}

// progress is how far a key has come.
type progress struct {
	// serial numbers the records in the order of matching. It starts again whenever there are no partials.
	serial int64
	// partials are in the order of their first records, and then best first.
	partials []partial
	// stepIndexes and recallIndexes are set if it was stored under other steps.
	stepIndexes, recallIndexes []int
}

func (g *progress) EncodeState(e *actor.Encoder) {
	e.Layout(stepsLayout)
	e.Layout(recallsLayout)
	e.Int(g.serial)
	for i := range g.partials {
		m := &g.partials[i]
		e.Time(m.start)
		e.Int(int64(m.count))
		e.Bool(m.blocked)
		e.Int(int64(len(m.picks)))
		for _, p := range m.picks {
			e.Int(p.serial*maxSteps + int64(p.step))
		}
		encodeValues(e, m.memory)
		encodeValues(e, m.seen)
	}
}

func (g *progress) DecodeState(d *actor.Decoder) {
	g.stepIndexes, g.recallIndexes = d.Layout(stepsLayout), d.Layout(recallsLayout)
	for g.serial, g.partials = d.Int(), g.partials[:0]; d.More(); {
		m := partial{start: d.Time(), count: int(d.Int()), blocked: d.Bool(), picks: make([]pick, d.Int())}
		for i := range m.picks {
			n := d.Int()
			m.picks[i] = pick{int(n % maxSteps), n / maxSteps}
		}
		m.memory, m.seen = decodeValues(d), decodeValues(d)
		g.partials = append(g.partials, m)
	}
}

func encodeValues(e *actor.Encoder, values []actor.Value) {
	e.Int(int64(len(values)))
	for _, v := range values {
		e.Value(v)
	}
}

func decodeValues(d *actor.Decoder) []actor.Value {
	values := make([]actor.Value, d.Int())
	for i := range values {
		values[i] = d.Value()
	}
	return values
}
