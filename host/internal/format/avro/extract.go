package avro

import (
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/json"
)

// A target is a field that is asked for, by what is left of its name, and its place in the row.
type target struct {
	name  string
	place int
}

// A plan reads the fields that are asked for from one record type.
type plan struct {
	node  *node
	steps []step
	// rest are the fields after the last step.
	rest []field
}

// A step skips some fields and reads the next, in one of three ways.
type step struct {
	skip  []field
	field *field
	// place is where the field's value goes, if neither of the others is set.
	place int
	// plain says that the value is an integer, with no union or logical type.
	plain   bool
	inner   *plan
	viaJSON *jsonPath
}

// A jsonPath reads fields by way of JSON. It serves paths into arrays, maps and
// unions of several types, which are too varied to plan for.
type jsonPath struct {
	extractor record.Extractor
	targets   []target
	values    []record.Value
}

type extractor struct {
	schema *Schema
	// Just one of these is set.
	plan    *plan
	viaJSON *jsonPath

	buf   []byte
	texts record.Slab
}

// NewExtractor returns an Extractor that gives the fields of the datum's JSON, without building that.
func (s *Schema) NewExtractor(fields []string) record.Extractor {
	targets := make([]target, len(fields))
	for i, name := range fields {
		targets[i] = target{name, i}
	}
	if s.root.canPlan() {
		return &extractor{schema: s, plan: newPlan(s.root, targets)}
	}
	return &extractor{schema: s, viaJSON: newJSONPath(targets)}
}

// canPlan reports whether n is a record in which a dotted path has only one meaning.
func (n *node) canPlan() bool {
	return n.kind == kindRecord && !slices.ContainsFunc(n.fields, func(f field) bool {
		return strings.Contains(f.name, ".")
	})
}

func newPlan(n *node, targets []target) *plan {
	byField := map[int][]target{}
	for _, w := range targets {
		first, _, _ := strings.Cut(w.name, ".")
		if i, ok := n.index[first]; ok {
			byField[i] = append(byField[i], w)
		}
	}
	p, next := &plan{node: n}, 0
	for i := range n.fields {
		if byField[i] != nil {
			p.steps, next = append(p.steps, newStep(n.fields[next:i], &n.fields[i], byField[i])), i+1
		}
	}
	p.rest = n.fields[next:]
	return p
}

func newStep(skip []field, f *field, targets []target) step {
	var inside []target
	for _, w := range targets {
		if w.name != f.name {
			inside = append(inside, target{w.name[len(f.name)+1:], w.place})
		}
	}
	s := step{skip: skip, field: f}
	switch n, _ := f.node.optional(); {
	case len(targets) == 1 && inside == nil:
		s.place, s.plain = targets[0].place, f.varints > 0 && n.logical.kind == plain
	case len(inside) == len(targets) && n.canPlan():
		s.inner = newPlan(n, inside)
	default:
		s.viaJSON = newJSONPath(targets)
	}
	return s
}

func newJSONPath(targets []target) *jsonPath {
	names := make([]string, len(targets))
	for i, w := range targets {
		names[i] = w.name
	}
	return &jsonPath{json.NewExtractor(names, depthLimit), targets, make([]record.Value, len(targets))}
}

func (x *extractor) Extract(datum []byte, row []record.Value) error {
	clear(row)
	c := x.schema.cursor(datum)
	switch {
	case x.plan != nil:
		x.follow(x.plan, &c, row)
	case len(row) == 0:
		c.skip(x.schema.root)
	default:
		x.buf = c.appendJSON(x.buf[:0], x.schema.root)
		x.take(x.viaJSON, &c, row)
	}
	return c.finish()
}

func (x *extractor) follow(p *plan, c *cursor, row []record.Value) {
	if !c.enter(p.node) {
		return
	}
	for i := range p.steps {
		s := &p.steps[i]
		if len(s.skip) > 0 {
			c.skipFields(s.skip)
		}
		switch {
		case s.plain && c.isShort():
			v := &row[s.place]
			v.Kind, v.Bits = record.Int, uint64(c.short())
		case s.inner != nil:
			if c.resolve(s.field.node) == s.inner.node {
				x.follow(s.inner, c, row)
			}
		case s.viaJSON != nil:
			x.buf = append(append(x.buf[:0], '{'), s.field.lead...)
			x.buf = append(c.appendJSON(x.buf, s.field.node), '}')
			x.take(s.viaJSON, c, row)
		default:
			n := c.resolve(s.field.node)
			if v := &row[s.place]; n.logical.kind == plain && (n.kind == kindInt || n.kind == kindLong) {
				v.Kind, v.Bits = record.Int, uint64(c.long())
			} else {
				*v = x.value(c, n)
			}
		}
	}
	c.skipFields(p.rest)
	c.leave()
}

// take reads a jsonPath's fields from the JSON in x.buf.
func (x *extractor) take(d *jsonPath, c *cursor, row []record.Value) {
	if c.fault != "" {
		return
	}
	if err := d.extractor.Extract(x.buf, d.values); err != nil {
		c.fail(err.Error())
		return
	}
	for i, w := range d.targets {
		if row[w.place] = d.values[i]; d.values[i].Bytes != nil {
			row[w.place].Bytes = x.texts.Copy(d.values[i].Bytes)
		}
	}
}

// value reads anything but a plain integer.
func (x *extractor) value(c *cursor, n *node) record.Value {
	switch n.kind {
	case kindNull:
		return record.Value{Kind: record.Null}
	case kindBoolean:
		return record.BoolValue(c.boolean())
	case kindInt, kindLong:
		number := c.long()
		if text, ok := n.logical.appendTime(x.buf[:0], number); ok {
			x.buf = text
			return record.TextValue(x.texts.Copy(text))
		}
		return record.IntValue(number)
	case kindFloat, kindDouble:
		if f := c.float(n); !math.IsNaN(f) && !math.IsInf(f, 0) {
			return record.FloatValue(f)
		}
		return record.Value{Kind: record.Null}
	case kindString:
		text := c.blob(n)
		if utf8.Valid(text) {
			return record.TextValue(text)
		}
		x.buf = json.AppendString(x.buf[:0], text)
	default:
		x.buf = c.appendJSON(x.buf[:0], n)
	}
	v, err := json.ParseValue(x.texts.Copy(x.buf))
	if err != nil {
		c.fail(err.Error())
	}
	return v
}
