package pattern

import (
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
)

var shapeNames = [...]string{truthShape: "a condition", numberShape: "a number", textShape: "text", nullShape: "null"}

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
	"+":  {plus, 4, numberShape, numberShape},
	"-":  {minus, 4, numberShape, numberShape},
	"*":  {times, 5, numberShape, numberShape},
	"/":  {divide, 5, numberShape, numberShape},
}

// A scope maps the names in a condition to indexes among the values of a record or a partial match.
type scope interface {
	field(name string) int
	recall(step, field string) (int, error)
}

type parser struct {
	tokens []token
	scope  scope
}

// parse reads a condition.
func parse(source string, names scope) (*expr, error) {
	tokens, err := scan(source)
	if err != nil {
		return nil, err
	}
	p := parser{tokens, names}
	e, err := p.expression(1)
	if err != nil {
		return nil, err
	}
	if t := p.next(); t.kind != endToken {
		return nil, t.unexpected("an operator")
	}
	return e, e.expect(truthShape, tokens[0])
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

func (e *expr) expect(want shape, start token) error {
	if want != anyShape && e.shape != anyShape && e.shape != want {
		return start.fail("expected " + shapeNames[want] + ", not " + shapeNames[e.shape])
	}
	return nil
}

// expression reads operands joined by operators of a rank or above.
func (p *parser) expression(rank int) (*expr, error) {
	start := p.tokens[0]
	left, err := p.operand()
	for previous := 0; err == nil; {
		t := p.tokens[0]
		o := operators[t.text]
		if t.kind != symbolToken || o.rank < rank {
			return left, nil
		}
		if o.rank == comparing && previous == comparing {
			return nil, t.fail("comparisons do not chain; join them with &&")
		}
		if err = left.expect(o.takes, start); err == nil {
			p.next()
			left, previous = &expr{op: o.op, shape: o.gives, left: left}, o.rank
			left.right, err = p.shaped(o.rank+1, o.takes)
		}
	}
	return nil, err
}

func (p *parser) shaped(rank int, want shape) (*expr, error) {
	start := p.tokens[0]
	e, err := p.expression(rank)
	if err != nil {
		return nil, err
	}
	return e, e.expect(want, start)
}

func (p *parser) operand() (*expr, error) {
	switch t := p.next(); {
	case t.is("("):
		return p.enclosed(anyShape)
	case t.is("!"):
		e, err := p.shaped(unary, truthShape)
		return &expr{op: not, shape: truthShape, left: e}, err
	case t.is("-"):
		e, err := p.shaped(unary, numberShape)
		return &expr{op: minus, shape: numberShape, left: &expr{value: actor.IntValue(0)}, right: e}, err
	case t.kind == numberToken:
		n := number(actor.StringValue(t.text))
		if !n.Present() {
			return nil, t.fail(strconv.Quote(t.text) + " is not a number")
		}
		return &expr{shape: numberShape, value: n}, nil
	case t.kind == textToken:
		return &expr{shape: textShape, value: actor.StringValue(t.text)}, nil
	case t.kind == quotedToken && t.text != "":
		return &expr{op: field, index: p.scope.field(t.text)}, nil
	case t.kind == wordToken && foreignOperators[t.text] == "":
		return p.word(t)
	default:
		return nil, t.unexpected("a field or a value")
	}
}

// enclosed reads what follows an opening bracket.
func (p *parser) enclosed(want shape) (*expr, error) {
	e, err := p.shaped(1, want)
	if err == nil && !p.accept(")") {
		err = p.next().unexpected("an operator or )")
	}
	return e, err
}

func (p *parser) word(t token) (*expr, error) {
	switch {
	case p.accept("."):
		return p.recall(t)
	case p.accept("("):
		if t.text != "abs" {
			return nil, t.fail(strconv.Quote(t.text) + " is not a function; the only one is abs")
		}
		e, err := p.enclosed(numberShape)
		return &expr{op: abs, shape: numberShape, left: e}, err
	case t.text == "true" || t.text == "false":
		return &expr{shape: truthShape, value: actor.BoolValue(t.text == "true")}, nil
	case t.text == "null":
		return &expr{shape: nullShape, value: actor.NullValue()}, nil
	}
	return &expr{op: field, index: p.scope.field(t.text)}, nil
}

// recall reads the field's name that follows a step's name and a dot.
func (p *parser) recall(step token) (*expr, error) {
	var path string
	for more := true; more; more = p.accept(".") {
		t := p.next()
		if t.kind != wordToken && t.kind != quotedToken || t.text == "" {
			return nil, t.unexpected("the name of a field")
		}
		path += "." + t.text
	}
	index, err := p.scope.recall(step.text, path[1:])
	if err != nil {
		return nil, step.fail(err.Error())
	}
	return &expr{op: recalled, index: index}, nil
}
