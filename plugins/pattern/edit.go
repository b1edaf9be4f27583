package pattern

import (
	"slices"
	"strconv"
	"strings"

	"github.com/brume-edge/brume/sdk/go/actor"
)

// State holds steps, fields, recalls and sources by their places, which an edit of the pipeline may change.
const (
	stepsLayout actor.Layout = iota
	recallsLayout
	fieldsLayout
	sourcesLayout
)

func (p *pattern) declareLayouts(s *actor.Setup) {
	var steps, recalls []string
	for i := range p.plan.steps {
		steps = append(steps, p.describeStep(i))
	}
	for _, r := range p.plan.recalls {
		recalls = append(recalls, p.plan.steps[r.step].name+"."+p.plan.fields[r.field])
	}
	s.StateVersion(1, 0)
	s.Layout(stepsLayout, steps)
	s.Layout(recallsLayout, recalls)
	s.Layout(fieldsLayout, p.plan.fields)
	s.Layout(sourcesLayout, p.sources)
}

// describeStep returns all that a partial which has reached step i depends on, besides the steps before it.
func (p *pattern) describeStep(i int) string {
	s := &p.plan.steps[i]
	words := []string{s.name, s.text, strconv.Itoa(s.min), strconv.Itoa(s.max)}
	for _, flag := range []bool{s.directly, p.strict, i == len(p.plan.steps)-1} {
		words = append(words, strconv.FormatBool(flag))
	}
	if s.distinct >= 0 {
		words = append(words, "distinct", strconv.Quote(p.plan.fields[s.distinct]))
	}
	for _, t := range s.forbidden {
		words = append(words, "absent", t.text)
	}
	return strings.Join(words, " ")
}

// adaptProgress keeps, after an edit, the partials whose steps so far are as they were.
func (p *pattern) adaptProgress(ctx *actor.Context, g *progress) {
	if g.stepPlaces == nil && g.recallPlaces == nil {
		return
	}
	unchanged := 0
	for unchanged < len(p.plan.steps) && (g.stepPlaces == nil || g.stepPlaces[unchanged] == unchanged) {
		unchanged++
	}
	kept := g.partials[:0]
	for _, m := range g.partials {
		if m.last().step < unchanged && p.plan.moveMemory(&m, g.recallPlaces) {
			kept = append(kept, m)
		} else {
			p.abandoned.Add(ctx, 1)
		}
	}
	g.partials, g.stepPlaces, g.recallPlaces = kept, nil, nil
}

// moveMemory gives m the plan's recalls, and reports whether it has all those of the steps that it has taken.
func (p *plan) moveMemory(m *partial, places []int) bool {
	memory := make([]actor.Value, len(places))
	for i, place := range places {
		switch {
		case p.recalls[i].step > m.last().step:
		case place < 0 || place >= len(m.memory):
			return false
		default:
			memory[i] = m.memory[place]
		}
	}
	if places != nil {
		m.memory = memory
	}
	return true
}

// adaptRecord gives a record that waited through an edit the plan's fields, and its source's new place.
func (p *pattern) adaptRecord(ctx *actor.Context, r *record) {
	if r.sourcePlaces != nil {
		r.source = slices.Index(r.sourcePlaces, r.source)
	}
	if r.fieldPlaces == nil {
		return
	}
	fields := make([]actor.Value, len(r.fieldPlaces))
	for i, place := range r.fieldPlaces {
		if place >= 0 && place < len(r.fields) {
			fields[i] = r.fields[place]
		} else {
			fields[i] = member(ctx.Unfold(actor.JSONValue(r.payload)), p.plan.fields[i])
		}
	}
	r.fields = fields
}

// member finds a field in a payload: by its whole name, or else as a dotted path.
func member(table actor.Value, name string) actor.Value {
	found := table.Get(name)
	if first, rest, dotted := strings.Cut(name, "."); dotted && found.Kind() == actor.KindMissing {
		return member(table.Get(first), rest)
	}
	return found
}
