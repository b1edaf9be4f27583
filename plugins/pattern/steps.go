package pattern

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/brume-edge/brume/plugins/internal/expr"
	"github.com/brume-edge/brume/sdk/go/actor"
)

const (
	maxSteps = 64
	// maxRecords bounds the records of one match.
	maxRecords = 1024
)

// A test says which records fit a step.
type test struct {
	// source is an index in the node's from, or -1 for any.
	source int
	where  *expr.Expr
	// recalls is set if where depends on earlier steps.
	recalls bool
	// text is its from and where, as the user wrote them.
	text string
}

func (t test) passes(r *record, memory []actor.Value) bool {
	return !r.unfit && (t.source < 0 || t.source == r.source) &&
		(t.where == nil || t.where.Holds(&expr.Env{Fields: r.fields, Recalled: memory, Key: r.key, Time: r.time}))
}

// A step takes records. An absent step takes none, so it is kept as a test of the step before it.
type step struct {
	test
	name     string
	directly bool
	min, max int
	// distinct is the index of the field whose values must differ, or -1.
	distinct int
	// forbidden are the absent steps that follow.
	forbidden []test
	// remembered is set if a later condition reads this step's record.
	remembered bool
}

// A recall is a field of a step's last record that a later condition reads.
type recall struct{ step, field int }

// A plan is the steps param, checked.
type plan struct {
	steps   []step
	fields  []string
	recalls []recall
	// names are those of the steps so far, absent ones too.
	names []string
}

func newPlan(steps *actor.Param, sources []string) *plan {
	p, items, records := &plan{}, steps.List(), 0
	if len(items) == 0 || len(items) > maxSteps {
		steps.Refuse("must hold 1 to " + strconv.Itoa(maxSteps) + " steps")
		return p
	}
	for i, item := range items {
		name, t := p.readName(item.Get("name")), p.readTest(item, sources)
		if item.Get("absent").Bool() {
			p.addAbsent(item, t)
		} else {
			s := p.readStep(item, name, t)
			if i == len(items)-1 && s.max > s.min {
				item.Get("max").
					Refuse("has no effect on the last step, since a match ends as soon as that has min records")
			}
			p.steps, records = append(p.steps, s), records+s.max
		}
		p.names = append(p.names, name)
	}
	if records > maxRecords {
		steps.Refuse("may take at most " + strconv.Itoa(maxRecords) + " records in all, not " + strconv.Itoa(records))
	}
	return p
}

func (p *plan) readName(param *actor.Param) string {
	name := param.Required().String()
	if !expr.IsName(name) {
		param.Refuse("must be letters, digits and _, begin with a letter, and not be and, or or not")
	} else if slices.Contains(p.names, name) {
		param.Refuse("is also the name of an earlier step")
	}
	return name
}

func (p *plan) readTest(item *actor.Param, sources []string) test {
	t := test{source: slices.Index(sources, item.Get("from").OneOf(sources...))}
	if where := item.Get("where"); where.Given() {
		var err error
		if t.where, err = expr.Condition(where.String(), expr.Scope{Field: p.field, Recall: p.recall}); err != nil {
			where.Refuse(err.Error())
		}
		t.recalls = t.where.Recalls()
	}
	t.text = strconv.Quote(item.Get("from").String()) + strconv.Quote(item.Get("where").String())
	return t
}

func (p *plan) readStep(item *actor.Param, name string, t test) step {
	s := step{test: t, name: name, distinct: -1}
	s.directly = item.Get("follows").Default("eventually").OneOf("eventually", "directly") == "directly"
	s.min = readCount(item.Get("min"), 1)
	s.max = readCount(item.Get("max"), s.min)
	if distinct := item.Get("distinct"); distinct.Given() {
		if s.distinct = p.field(distinct.String(), false); distinct.String() == "" {
			distinct.Refuse("must name a field")
		} else if s.max == 1 {
			distinct.Refuse("needs a step that repeats; set min or max")
		}
	}
	return s
}

func readCount(param *actor.Param, least int) int {
	n := param.Default(least).Int()
	if n < int64(least) || n > maxRecords {
		param.Refuse("must be from " + strconv.Itoa(least) + " to " + strconv.Itoa(maxRecords))
		return least
	}
	return int(n)
}

func (p *plan) addAbsent(item *actor.Param, t test) {
	for _, name := range []string{"follows", "min", "max", "distinct"} {
		if param := item.Get(name); param.Given() {
			param.Refuse("does not apply to an absent step")
		}
	}
	if len(p.steps) == 0 {
		item.Get("absent").Refuse("cannot be set on the first step, since a match begins with a record")
		return
	}
	before := &p.steps[len(p.steps)-1]
	before.forbidden = append(before.forbidden, t)
}

// asSpelled ends those of a plan's fields that are read as identifiers.
const asSpelled = "\x00"

func (p *plan) field(name string, spelled bool) int {
	if spelled {
		name += asSpelled
	}
	return intern(&p.fields, name)
}

func (p *plan) recall(name, field string, spelled bool) (int, error) {
	i := slices.IndexFunc(p.steps, func(s step) bool { return s.name == name })
	switch {
	case i >= 0:
		p.steps[i].remembered = true
		return intern(&p.recalls, recall{i, p.field(field, spelled)}), nil
	case slices.Contains(p.names, name):
		return 0, errors.New("step " + strconv.Quote(name) + " is absent, so it has no record to read")
	}
	message := strconv.Quote(name) + " names no earlier step"
	if len(p.names) > 0 {
		message += " (those are " + strings.Join(p.names, ", ") + ")"
	}
	return 0, errors.New(message + "; for a field of this record, write `" + name + "." + field + "` in backticks")
}

// intern returns the index of an item in a list, adding it if need be.
func intern[T comparable](list *[]T, item T) int {
	if !slices.Contains(*list, item) {
		*list = append(*list, item)
	}
	return slices.Index(*list, item)
}

// concerns reports whether a record could fit any step, as far as can be told without the earlier ones.
func (p *plan) concerns(r *record) bool {
	could := func(t test) bool { return t.recalls || t.passes(r, nil) }
	for i := range p.steps {
		if s := &p.steps[i]; could(s.test) || slices.ContainsFunc(s.forbidden, could) {
			return true
		}
	}
	return false
}

// strict reports whether a record that fits no step can still come between two that do.
func (p *plan) strict() bool {
	return slices.ContainsFunc(p.steps, func(s step) bool { return s.directly })
}

// indifferent reports whether nothing later depends on which records a step
// takes. Then the first that fit are as good as any, and no others need be tried.
func (p *plan) indifferent(i int) bool {
	s := &p.steps[i]
	return !s.remembered && !s.directly && len(s.forbidden) == 0 && (i+1 == len(p.steps) || !p.steps[i+1].directly)
}
