// Package selection is the standard actor select, which filters records and calculates fields.
package selection

import (
	"slices"

	"github.com/brume-edge/brume/plugins/internal/expr"
	"github.com/brume-edge/brume/sdk/go/actor"
)

// New returns the actor.
func New() actor.Actor { return &selection{} }

type selection struct {
	where   *expr.Expr
	results []result
	// adds says that the results go into the record, and do not take its place.
	adds bool

	// fields are those that the expressions read. The first tested are all that where needs.
	fields   []actor.Field
	tested   int
	readsKey bool
	env      expr.Env
}

type result struct {
	name  string
	value *expr.Expr
}

func (sel *selection) Setup(s *actor.Setup) error {
	s.Describe("select", "Passes on the records that meet a condition, and calculates fields.")

	scope := expr.Scope{Field: func(name string, spelled bool) int { return sel.declare(s, name, spelled) }}
	where := s.Param("where", "The condition that a record must meet, such as temp > 80.")
	if source := where.String(); where.Given() {
		var err error
		if sel.where, err = expr.Condition(source, scope); err != nil {
			where.Refuse(err.Error())
		}
	}
	sel.tested, sel.readsKey = len(sel.fields), sel.where.ReadsKey()

	fields := s.Param("fields", "The only fields to emit, each with its expression, or a list of fields to copy.")
	add := s.Param("add", "Fields to add to the record, each with its expression.")
	sel.readResults(fields, scope)
	sel.readResults(add, scope)
	switch sel.adds = add.Given(); {
	case fields.Given() && add.Given():
		add.Refuse("cannot go with fields, which lists all that is emitted; move these there")
	case !where.Given() && !fields.Given() && !add.Given():
		where.Refuse("is required, unless there is fields or add")
	}
	sel.env.Fields = make([]actor.Value, len(sel.fields))
	return nil
}

// declare returns a field's index in sel.fields.
func (sel *selection) declare(s *actor.Setup, name string, spelled bool) int {
	declare := s.Field
	if spelled {
		declare = s.Identifier
	}
	field := declare(name)
	if !slices.Contains(sel.fields, field) {
		sel.fields = append(sel.fields, field)
	}
	return slices.Index(sel.fields, field)
}

func (sel *selection) readResults(param *actor.Param, scope expr.Scope) {
	before := len(sel.results)
	if param.Value().Kind() == actor.KindList {
		for _, item := range param.List() {
			if item.Identifier(); slices.ContainsFunc(sel.results, func(r result) bool {
				return r.name == item.String()
			}) {
				item.Refuse("repeats " + item.String())
			}
			sel.results = append(sel.results, result{item.String(), expr.Copy(item.String(), scope)})
		}
	} else {
		for _, member := range param.Members() {
			value := calculation(member, scope)
			sel.results, sel.readsKey = append(sel.results, result{member.Name(), value}), sel.readsKey ||
				value.ReadsKey()
		}
	}
	if param.Given() && len(sel.results) == before {
		param.Refuse("must name at least one field")
	}
}

func calculation(param *actor.Param, scope expr.Scope) *expr.Expr {
	if v := param.Value(); v.IsNumber() || v.Kind() == actor.KindBool {
		return expr.Constant(v)
	}
	e, err := expr.Calculation(param.String(), scope)
	if err != nil {
		param.Refuse(err.Error())
	}
	return e
}

func (sel *selection) Receive(ctx *actor.Context, rec actor.Record) error {
	env := &sel.env
	if env.Time = rec.Time(); sel.readsKey {
		env.Key = rec.Key()
	}
	sel.read(rec, 0, sel.tested)
	if sel.where != nil && !sel.where.Holds(env) {
		return nil
	}
	if len(sel.results) == 0 {
		ctx.Forward()
		return nil
	}
	sel.read(rec, sel.tested, len(sel.fields))
	out := ctx.Emit()
	if sel.adds {
		out.Merged()
	}
	for _, r := range sel.results {
		v := r.value.Value(env)
		if !v.Present() {
			v = actor.NullValue() // Every result has the same fields, as the rows of a table must.
		}
		out.Value(r.name, v)
	}
	out.Send()
	return nil
}

func (sel *selection) read(rec actor.Record, from, to int) {
	for i := from; i < to; i++ {
		sel.env.Fields[i] = rec.Value(sel.fields[i])
	}
}
