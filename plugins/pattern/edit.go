package pattern

import (
	"slices"
	"strconv"
	"strings"

	"github.com/brume-edge/brume/sdk/go/actor"
)

// State refers to steps, fields, recalls and sources by index, which an edit of the pipeline may change.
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

// describeStep returns everything that a partial at step i depends on, besides the earlier steps.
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

// adaptProgress drops the partials that have taken a step which an edit has changed.
func (p *pattern) adaptProgress(ctx *actor.Context, g *progress) {
	if g.stepIndexes == nil && g.recallIndexes == nil {
		return
	}
	unchanged := 0
	for unchanged < len(p.plan.steps) && (g.stepIndexes == nil || g.stepIndexes[unchanged] == unchanged) {
		unchanged++
	}
	kept := g.partials[:0]
	for _, m := range g.partials {
		if m.last().step < unchanged && p.plan.moveMemory(&m, g.recallIndexes) {
			kept = append(kept, m)
		} else {
			p.abandoned.Add(ctx, 1)
		}
	}
	g.partials, g.stepIndexes, g.recallIndexes = kept, nil, nil
}

// moveMemory rearranges m's memory for the plan's recalls. It reports whether m has every value that is recalled from
// the steps that it has taken.
func (p *plan) moveMemory(m *partial, indexes []int) bool {
	memory := make([]actor.Value, len(indexes))
	for i, index := range indexes {
		switch {
		case p.recalls[i].step > m.last().step:
		case index < 0 || index >= len(m.memory):
			return false
		default:
			memory[i] = m.memory[index]
		}
	}
	if indexes != nil {
		m.memory = memory
	}
	return true
}

// adaptRecord updates the fields and source of a record that was stored before an edit.
func (p *pattern) adaptRecord(ctx *actor.Context, r *record) {
	if r.sourceIndexes != nil {
		r.source = slices.Index(r.sourceIndexes, r.source)
	}
	if r.fieldIndexes == nil {
		return
	}
	fields := make([]actor.Value, len(r.fieldIndexes))
	for i, index := range r.fieldIndexes {
		if index >= 0 && index < len(r.fields) {
			fields[i] = r.fields[index]
		} else {
			fields[i] = member(ctx.Unfold(actor.JSONValue(r.payload)), strings.TrimSuffix(p.plan.fields[i], asSpelled))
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
