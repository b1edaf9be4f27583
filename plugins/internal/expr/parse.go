package expr

import (
	"slices"
	"strconv"

	"github.com/brume-edge/brume/sdk/go/actor"
)

// A shape is what an expression is known to give before any record is seen.
type shape uint8

const (
	anyShape shape = iota
	truthShape
	numberShape
	textShape
	nullShape
	timeShape
)

var shapeNames = [...]string{
	truthShape: "a condition", numberShape: "a number", textShape: "text", nullShape: "null", timeShape: "a time",
}

type operator struct {
	op op
	// rank is higher for those that bind tighter.
	rank         int
	takes, gives shape
}

const comparing, unary = 3, 6

var operators = map[string]operator{
	"||": {or, 1, truthShape, truthShape},
	"&&": {and, 2, truthShape, truthShape},
	"==": {equal, comparing, anyShape, truthShape},
	"!=": {unequal, comparing, anyShape, truthShape},
	"<":  {less, comparing, anyShape, truthShape},
	"<=": {atMost, comparing, anyShape, truthShape},
	">":  {greater, comparing, anyShape, truthShape},
	">=": {atLeast, comparing, anyShape, truthShape},
	"in": {among, comparing, anyShape, truthShape},
	"+":  {plus, 4, numberShape, numberShape},
	"-":  {minus, 4, numberShape, numberShape},
	"*":  {times, 5, numberShape, numberShape},
	"/":  {divide, 5, numberShape, numberShape},
	"%":  {modulo, 5, numberShape, numberShape},
}

type parser struct{ tokens []token }

// Condition reads an expression that is true or false.
func Condition(source string, scope Scope) (*Expr, error) { return parse(source, truthShape, scope) }

// Calculation reads an expression of any type. A field that it gives as it is keeps its spelling.
func Calculation(source string, scope Scope) (*Expr, error) { return parse(source, anyShape, scope) }

// Constant returns the expression that gives v.
func Constant(v actor.Value) *Expr { return &Expr{value: v} }

// Copy returns the expression that gives a field as it is.
func Copy(name string, scope Scope) *Expr { return &Expr{op: field, index: scope.Field(name, true)} }

func parse(source string, want shape, scope Scope) (*Expr, error) {
	tokens, err := scan(source)
	if err != nil {
		return nil, err
	}
	p := parser{tokens}
	e, err := p.expression(1)
	if err != nil {
		return nil, err
	}
	if t := p.next(); t.kind != endToken {
		return nil, t.unexpected("an operator")
	}
	if err := e.expect(want, tokens[0]); err != nil {
		return nil, err
	}
	return e, e.bind(scope, want == anyShape)
}

func (p *parser) next() token {
	t := p.tokens[0]
	if t.kind != endToken {
		p.tokens = p.tokens[1:]
	}
	return t
}

func (p *parser) accept(symbol string) bool {
	found := p.tokens[0].is(symbol)
	if found {
		p.next()
	}
	return found
}

// expect takes anything in place of text, since any value can be written out.
func (e *Expr) expect(want shape, start token) error {
	if want != anyShape && want != textShape && e.shape != anyShape && e.shape != want {
		return start.fail("expected " + shapeNames[want] + ", not " + shapeNames[e.shape])
	}
	return nil
}

// expression reads operands joined by operators of a rank or above.
func (p *parser) expression(rank int) (*Expr, error) {
	start := p.tokens[0]
	left, err := p.operand()
	for previous := 0; err == nil; {
		t := p.tokens[0]
		o := operators[t.text]
		if t.kind != symbolToken && t.kind != wordToken || o.rank < rank {
			return left, nil
		}
		if o.rank == comparing && previous == comparing {
			return nil, t.fail("comparisons do not chain; join them with &&")
		}
		if err = left.expect(o.takes, start); err == nil {
			left, err = p.operation(left, o)
			previous = o.rank
		}
	}
	return nil, err
}

// operation reads an operator and what is to its right.
func (p *parser) operation(left *Expr, o operator) (_ *Expr, err error) {
	t, right := p.next(), make([]*Expr, 1)
	switch {
	case o.op != among:
		right[0], err = p.shaped(o.rank+1, o.takes)
	case p.accept("("):
		right, _, err = p.list()
	default:
		err = p.next().unexpected("a list such as (1, 2)")
	}
	if err != nil {
		return nil, err
	}
	e := &Expr{op: o.op, shape: o.gives, args: append([]*Expr{left}, right...)}
	if slices.ContainsFunc(e.args, func(arg *Expr) bool { return arg.shape == timeShape }) {
		return nil, t.fail("time() cannot be compared; compare a field of the record")
	}
	return e, nil
}

func (p *parser) shaped(rank int, want shape) (*Expr, error) {
	start := p.tokens[0]
	e, err := p.expression(rank)
	if err != nil {
		return nil, err
	}
	return e, e.expect(want, start)
}

func (p *parser) operand() (*Expr, error) {
	switch t := p.next(); {
	case t.is("("):
		e, err := p.expression(1)
		if err == nil && !p.accept(")") {
			err = p.next().unexpected("an operator or )")
		}
		return e, err
	case t.is("!"):
		e, err := p.shaped(unary, truthShape)
		return &Expr{op: not, shape: truthShape, args: []*Expr{e}}, err
	case t.is("-"):
		e, err := p.shaped(unary, numberShape)
		return &Expr{op: minus, shape: numberShape, args: []*Expr{Constant(actor.IntValue(0)), e}}, err
	case t.kind == numberToken:
		n := number(actor.StringValue(t.text))
		if !n.Present() {
			return nil, t.fail(strconv.Quote(t.text) + " is not a number")
		}
		return &Expr{shape: numberShape, value: n}, nil
	case t.kind == textToken:
		return &Expr{shape: textShape, value: actor.StringValue(t.text)}, nil
	case t.kind == quotedToken && t.text != "":
		return &Expr{op: field, name: reference{first: t}}, nil
	case t.kind == wordToken && foreignOperators[t.text] == "":
		return p.word(t)
	default:
		return nil, t.unexpected("a field or a value")
	}
}

// list reads what follows an opening bracket, and returns the token at which each item starts.
func (p *parser) list() (items []*Expr, starts []token, _ error) {
	for more := true; more; more = p.accept(",") {
		start := p.tokens[0]
		item, err := p.expression(1)
		if err != nil {
			return nil, nil, err
		}
		items, starts = append(items, item), append(starts, start)
	}
	if !p.accept(")") {
		return nil, nil, p.next().unexpected("an operator, a comma or )")
	}
	return items, starts, nil
}

func (p *parser) word(t token) (*Expr, error) {
	switch {
	case p.accept("."):
		return p.path(t)
	case p.accept("("):
		return p.call(t)
	case t.text == "true" || t.text == "false":
		return &Expr{shape: truthShape, value: actor.BoolValue(t.text == "true")}, nil
	case t.text == "null":
		return &Expr{shape: nullShape, value: actor.NullValue()}, nil
	}
	return &Expr{op: field, name: reference{first: t}}, nil
}

// path reads the names that follow a first one and a dot.
func (p *parser) path(first token) (*Expr, error) {
	var rest string
	for more := true; more; more = p.accept(".") {
		t := p.next()
		if t.kind != wordToken && t.kind != quotedToken || t.text == "" {
			return nil, t.unexpected("the name of a field")
		}
		rest += "." + t.text
	}
	return &Expr{op: field, name: reference{first, rest[1:]}}, nil
}

// call reads what follows a function's name and an opening bracket.
func (p *parser) call(name token) (_ *Expr, err error) {
	f, err := findFunction(name)
	if err != nil {
		return nil, err
	}
	e := &Expr{op: f.op, shape: f.gives, function: f}
	var starts []token
	if !p.accept(")") {
		if e.args, starts, err = p.list(); err != nil {
			return nil, err
		}
	}
	n := len(e.args)
	if n < f.least || n > len(f.takes) && !f.repeats || f.op == choose && n%2 == 0 {
		return nil, name.fail("write this as " + f.usage)
	}
	e.values = make([]actor.Value, n)
	for i, arg := range e.args {
		want := f.wants(i, n)
		if err := arg.expect(want, starts[i]); err != nil {
			return nil, err
		}
		if want == anyShape && arg.shape == timeShape {
			e.shape = timeShape
		}
	}
	return e, nil
}
