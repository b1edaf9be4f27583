package actor

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/brume-edge/brume/sdk/go/internal/abi"
)

// A Param is one of the node's params, or a part of one. Declare and read it in one step:
//
//	limit := s.Param("limit", "The highest normal temperature.").Default(80).Float()
//
// A getter that finds the wrong type notes a problem and returns the zero
// value, so Setup can go on. Numbers and bools may be given as text.
type Param struct {
	setup  *Setup
	parent *Param

	name, help, typ       string
	value, fallback       Value
	required, shapesState bool
	// children are the members or elements that the actor has asked for.
	children []*Param
	refused  bool
}

// Param declares a param. Declare all of them every time, whatever the values of the others.
func (s *Setup) Param(name, help string) *Param {
	p := s.params.child(name, s.params.value.Get(name))
	p.help = help
	return p
}

func (p *Param) child(name string, value Value) *Param {
	for _, c := range p.children {
		if c.name == name {
			return c
		}
	}
	c := &Param{setup: p.setup, parent: p, name: name, value: value}
	p.children = append(p.children, c)
	return c
}

// Required makes it a problem if the param is not given.
func (p *Param) Required() *Param {
	p.required = true
	if !p.Given() {
		p.Refuse("is required")
	}
	return p
}

// Default sets what the getters return if the param is not given: a string,
// bool, int, int64, float64 or time.Duration.
func (p *Param) Default(value any) *Param {
	switch v := value.(type) {
	case string:
		p.fallback = StringValue(v)
	case bool:
		p.fallback = BoolValue(v)
	case int:
		p.fallback = IntValue(int64(v))
	case int64:
		p.fallback = IntValue(v)
	case float64:
		p.fallback = FloatValue(v)
	case time.Duration:
		p.fallback = StringValue(v.String())
	default:
		panic("the default of " + p.path() + " must be a string, bool, int, int64, float64 or time.Duration")
	}
	return p
}

// ShapesState says that state stored under one value of the param is wrong
// under another, so that Brume asks before it runs with a new one. On a part
// of a param, it marks the whole.
func (p *Param) ShapesState() *Param {
	for q := p; q != nil; q = q.parent {
		q.shapesState = true
	}
	return p
}

// Given reports whether the pipeline sets the param.
func (p *Param) Given() bool { return p.value.Present() }

// Name returns the param's name in its table, or its index in its list.
func (p *Param) Name() string { return p.name }

// Refuse notes a problem, which stops the pipeline from starting. The message
// follows the param's name, as "must be positive" does. Only a param's first
// problem is kept, so there is no need to check whether a getter found one.
func (p *Param) Refuse(message string) {
	for q := p; q != nil; q = q.parent {
		if q.refused {
			return
		}
	}
	p.refused = true
	p.setup.problems = append(p.setup.problems, problem{p.path(), message})
}

func (p *Param) path() string {
	if p.parent.parent == nil {
		return p.name
	}
	return p.parent.path() + "." + p.name
}

func (p *Param) typeName() string { return cmp.Or(p.typ, "text") }

// Value returns the param, or else its default, whatever its type.
func (p *Param) Value() Value {
	if p.Given() {
		return p.value
	}
	return p.fallback
}

// expect records the param's type, and refuses a value that could not be read as that.
func (p *Param) expect(typ string, ok bool, want string) bool {
	p.typ = typ
	if v := p.Value(); !ok && v.Present() {
		p.Refuse("must be " + want + ", not " + v.describe())
	}
	return ok
}

// String returns text.
func (p *Param) String() string {
	if v := p.Value(); p.expect("text", v.kind == KindString, "text in quotes") {
		return v.text
	}
	return ""
}

// OneOf returns text that must be one of the choices.
func (p *Param) OneOf(choices ...string) string {
	if s := p.String(); p.expect("text", slices.Contains(choices, s), "one of "+strings.Join(choices, ", ")) {
		return s
	}
	return ""
}

// Field declares the field that the param names.
func (p *Param) Field() Field { return p.setup.Field(p.fieldName()) }

// Identifier declares the field that the param names, as [Setup.Identifier] does.
func (p *Param) Identifier() Field { return p.setup.Identifier(p.fieldName()) }

func (p *Param) fieldName() string {
	name := p.String()
	p.expect("text", name != "", "the name of a field")
	return name
}

// Zone returns the time zone that the param names, or else UTC.
func (p *Param) Zone() (zone Zone) {
	var ok bool
	if name := p.String(); name != "" {
		zone, ok = p.setup.ctx.Zone(name)
	}
	p.expect("text", ok, `a time zone such as "Europe/Berlin"`)
	return zone
}

// Int returns a whole number.
func (p *Param) Int() int64 {
	v, _ := p.Value().Number()
	n, ok := v.Int()
	p.expect("int", ok, "a whole number")
	return n
}

// Float returns a number.
func (p *Param) Float() float64 {
	v, _ := p.Value().Number()
	f, ok := v.Float()
	p.expect("float", ok, "a number")
	return f
}

// Bool returns true or false.
func (p *Param) Bool() bool {
	b, ok := p.Value().truth()
	p.expect("bool", ok, "true or false")
	return b
}

// Duration returns a length of time, given as text such as "500ms", "1h30m" or "7d".
func (p *Param) Duration() time.Duration {
	var d Value
	if v := p.Value(); v.kind == KindString {
		d, _ = p.setup.ctx.parse(abi.ParseDuration, v.text)
	}
	p.expect("duration", d.Present(), `a duration such as "30s", "1h30m" or "7d"`)
	return time.Duration(d.bits)
}

// List returns the elements of a list.
func (p *Param) List() []*Param {
	p.expect("list", p.value.kind == KindList, "a list")
	var items []*Param
	for item := range p.value.Items() {
		items = append(items, p.child(strconv.Itoa(len(items)), item))
	}
	return items
}

// Strings returns a list of text.
func (p *Param) Strings() []string {
	var texts []string
	for _, item := range p.List() {
		texts = append(texts, item.String())
	}
	return texts
}

// Get returns a member of a table. Members that the actor never asks for are refused.
func (p *Param) Get(name string) *Param {
	p.expect("table", p.value.kind == KindTable, "a table")
	return p.child(name, p.value.Get(name))
}

// Members returns all the members of a table whose names the user chooses.
func (p *Param) Members() []*Param {
	p.expect("table", p.value.kind == KindTable, "a table")
	var members []*Param
	for name, value := range p.value.Members() {
		members = append(members, p.child(name, value))
	}
	return members
}

func (p *Param) refuseUnknown() {
	var known []string
	for _, c := range p.children {
		known = append(known, c.name)
		c.refuseUnknown()
	}
	if p.typ != "table" {
		return
	}
	for name, value := range p.value.Members() {
		if !slices.Contains(known, name) {
			p.child(name, value).Refuse("is unknown; the keys here are " + strings.Join(known, ", "))
		}
	}
}
