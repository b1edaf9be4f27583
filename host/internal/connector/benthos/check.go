package benthos

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/base/suggest"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// A checker holds one node's components to their descriptions, and turns their
// options into what Benthos expects. It leaves out what it has reported.
type checker struct {
	*node
	problems pipeline.Problems
	// reported holds the path of each problem, and choices the allowed values at a path.
	reported [][]string
	choices  map[string][]string

	// depth counts the components around the one in hand, and nested how many of
	// Brume's own have been seen among them, by name.
	depth  int
	nested map[string]int
	// bestEffort lets an output do without evidence that its records arrive.
	bestEffort bool
	// processed is true inside an output that has processors.
	processed bool
	// input or output is set if the node's component is one of Brume's own.
	input  stream.Input
	output stream.Output
	// endless is set by any input that does not end by itself.
	endless bool
}

func (n *node) newChecker() *checker {
	return &checker{node: n, choices: map[string][]string{}, nested: map[string]int{}}
}

func (c *checker) fail(path []string, format string, args ...any) {
	c.report(path, c.pipeline.Problem(path, format, args...))
}

func (c *checker) report(path []string, problems ...pipeline.Problem) {
	c.problems, c.reported = append(c.problems, problems...), append(c.reported, path)
}

// top checks the component of an input or output.
func (c *checker) top(kind Kind, path []string, component pipeline.Component) map[string]any {
	value := component.Value
	if value == nil {
		value = component.Options
	}
	return c.linted(kind, path, pipeline.Table{component.Name: value})
}

// linted checks a component, and then applies the rules that only Benthos can read.
func (c *checker) linted(kind Kind, path []string, table pipeline.Table) map[string]any {
	config := c.component(kind, path, table)
	if config == nil {
		return nil
	}
	doc := newDocument(path, config)
	lints, err := c.catalog.env.NewComponentConfigLinter().LintYAML(string(kind), []byte(doc.String()))
	if err != nil {
		c.fail(path, "%v", err)
	}
	reported := c.reported
	for _, lint := range lints {
		at := doc.path(lint.Line)
		if slices.ContainsFunc(reported, func(other []string) bool { return within(other, at) }) {
			continue
		}
		switch allowed := c.choices[strings.Join(at, "\x00")]; {
		case strings.HasSuffix(lint.What, " is not a valid option for this field") && allowed != nil:
			word := strings.TrimSuffix(strings.TrimPrefix(lint.What, "value "), " is not a valid option for this field")
			c.fail(at, "unknown value %q%s", word, suggest.Hint(word, allowed))
		case lint.Type == service.LintCustom, lint.Type == service.LintInvalidOption, lint.Type == service.LintBadLabel:
			c.fail(at, "%s", lint.What)
		}
	}
	return config
}

// within reports whether path is at or below outer.
func within(path, outer []string) bool {
	return len(path) >= len(outer) && slices.Equal(path[:len(outer)], outer)
}

// component checks a table that names one component, such as { mqtt = { ... }, label = "a" }.
func (c *checker) component(kind Kind, path []string, table pipeline.Table) map[string]any {
	config := map[string]any{}
	var names []string
	for _, key := range slices.Sorted(maps.Keys(table)) {
		i := slices.IndexFunc(Companions(kind), func(f Field) bool { return f.Name == key })
		if i < 0 {
			names = append(names, key)
		} else if value, ok := c.value(Companions(kind)[i], pipeline.Below(path, key), table[key]); ok {
			config[key] = value
		}
	}
	if len(names) != 1 {
		c.fail(path, "expected one %s in this table, but it has %d%s", kind, len(names), listed(names))
		return nil
	}
	name := names[0]
	at := pipeline.Below(path, name)
	component, ok := c.catalog.find(kind, name)
	switch why := unsupported(kind, name); {
	case !ok:
		c.fail(at, "unknown %s%s", kind, suggest.Hint(name, c.catalog.names(kind)))
		return nil
	case why != "":
		c.fail(at, "this %s does not work in Brume: %s", kind, why)
		return nil
	case kind == KindOutput && name == "channel" && c.depth > 0:
		c.fail(at, "cannot be inside another component, since it must carry every record and watermark of its node; "+
			"make it an output of its own")
		return nil
	case component.TopLevel && c.depth > 0:
		c.fail(at, "cannot be inside another component, since its position would have no place in the commit; "+
			"make it an input of its own, and name both in a from")
		return nil
	}

	if kind == KindOutput && table["processors"] != nil && !c.processed {
		setAsideFailed(name, config)
		c.processed = true
		defer func() { c.processed = false }()
	}
	if kind == KindOutput && component.Own && c.processed && !c.catalog.own.Outputs[name].Stateless {
		c.fail(at, "cannot take the results of an output's processors, since it tells records apart by their place "+
			"in the outbox; "+
			"move the processors to an actor")
		return nil
	}

	before := len(c.problems)
	c.depth++
	value, ok := c.value(component.Config, at, table[name])
	c.depth--
	if !ok {
		return nil
	}
	config[name] = value
	options, _ := value.(map[string]any)
	switch clean := len(c.problems) == before; {
	case !component.Own:
		c.stock(kind, name, at, options)
		if clean && kind == KindProcessor && inert(name) {
			c.try(at, config)
		}
	case clean:
		c.own(kind, name, at, config)
	}
	return config
}

// Companions describes the keys that may stand beside the name of a nested component.
func Companions(kind Kind) []Field {
	label := Field{Name: "label", Type: TypeString, Optional: true, Help: "Names the component."}
	switch kind {
	case KindInput, KindOutput:
		return []Field{label, {Name: "processors", Type: string(KindProcessor), Shape: ShapeList, Optional: true,
			Help: "Processors for this component's messages alone."}}
	case KindProcessor:
		return []Field{label}
	}
	return nil
}

func listed(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return ": " + suggest.List(names)
}

// own has one of Brume's own components check its options, by making it.
func (c *checker) own(kind Kind, name string, path []string, config map[string]any) {
	env := c.env
	if c.depth > 0 {
		// Its client and transaction ids come from the node's name, so the second of a kind needs another.
		if c.nested[name]++; c.nested[name] > 1 && config["label"] == nil {
			config["label"] = name + "_" + strconv.Itoa(c.nested[name])
		}
		label, _ := config["label"].(string)
		env = c.nestedEnv(kind, label)
	}
	var input stream.Input
	var output stream.Output
	var parsed *service.ParsedConfig
	var err error
	if kind == KindInput {
		own := c.catalog.own.Inputs[name]
		if parsed, err = c.parse(own.Spec, config[name]); err == nil {
			input, err = own.New(parsed, env)
		}
	} else {
		own := c.catalog.own.Outputs[name]
		if parsed, err = c.parse(own.Spec, config[name]); err == nil {
			output, err = own.New(parsed, env)
		}
	}
	switch {
	case err != nil:
		c.blame(path, err)
	case c.depth == 0:
		c.input, c.output = input, output
	case input != nil && !input.Traits().Finite:
		c.endless = true
	}
}
