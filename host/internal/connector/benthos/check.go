package benthos

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/base/suggest"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// A checker checks one node's components against their descriptions, and converts their
// options to what Benthos expects. An option with a problem is left out of the result.
type checker struct {
	*node
	problems pipeline.Problems
	// reported holds the path of each problem, and choices the allowed values at a path.
	reported [][]string
	choices  map[string][]string

	// depth counts the components around the one being checked, and nested counts the
	// native ones seen inside others, by name.
	depth  int
	nested map[string]int
	// bestEffort lets an output do without evidence that its records arrive.
	bestEffort bool
	// processed is true inside an output that has processors.
	processed bool
	// input or output is set if the node's component is native.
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

// linted checks a component, and then applies the rules that only Benthos can read.
func (c *checker) linted(kind connector.Kind, path []string, table pipeline.Table) map[string]any {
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
func (c *checker) component(kind connector.Kind, path []string, table pipeline.Table) map[string]any {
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
	switch {
	case !ok:
		c.fail(at, "unknown %s%s", kind, suggest.Hint(name, c.catalog.names(kind)))
		return nil
	case component.unsupported != "":
		c.fail(at, "this %s does not work in Brume: %s", kind, component.unsupported)
		return nil
	case kind == connector.KindOutput && (pipeline.Component{Name: name}).IsChannel() && c.depth > 0:
		c.fail(at, "cannot be inside another component, since it must carry every record and watermark of its node; "+
			"make it an output of its own")
		return nil
	case component.TopLevel && c.depth > 0:
		c.fail(at, "cannot be inside another component, since its position would have no place in the commit; "+
			"make it an input of its own, and name both in a from")
		return nil
	}

	if kind == connector.KindOutput && table["processors"] != nil && !c.processed {
		if !component.routesFailures {
			deadLetterFailed(config)
		}
		c.processed = true
		defer func() { c.processed = false }()
	}
	if kind == connector.KindOutput && component.Own && c.processed && !c.options.Connectors.Outputs[name].Stateless {
		c.fail(at, "cannot take the results of an output's processors, since it tells records apart by their place "+
			"in the outbox; move the processors to an actor")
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
		c.stock(kind, component, at, options)
		if clean && component.inert {
			c.try(at, config)
		}
	case clean:
		c.native(kind, name, at, config)
	}
	return config
}

// Companions describes the keys that may stand beside the name of a nested component.
func Companions(kind connector.Kind) []Field {
	label := Field{Name: "label", Type: TypeString, Optional: true, Help: "Names the component."}
	switch kind {
	case connector.KindInput, connector.KindOutput:
		return []Field{label, {Name: "processors", Type: string(connector.KindProcessor),
			Shape: ShapeList, Optional: true,
			Help: "Processors for this component's messages alone."}}
	case connector.KindProcessor:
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

// native has a native component check its options, by making it.
func (c *checker) native(kind connector.Kind, name string, path []string, config map[string]any) {
	env := c.env
	if c.depth > 0 {
		// Its client and transaction ids come from the node's name, so the second of a kind needs another.
		if c.nested[name]++; c.nested[name] > 1 && config["label"] == nil {
			config["label"] = name + "_" + strconv.Itoa(c.nested[name])
		}
		label, _ := config["label"].(string)
		env = c.nestedEnv(kind, label)
	}
	spec := c.options.Connectors.Outputs[name].Spec
	if kind == connector.KindInput {
		spec = c.options.Connectors.Inputs[name].Spec
	}
	var in stream.Input
	var out stream.Output
	parsed, err := c.parse(spec, config[name])
	if err == nil && kind == connector.KindInput {
		in, err = c.options.Connectors.Inputs[name].New(parsed, env)
	} else if err == nil {
		out, err = c.options.Connectors.Outputs[name].New(parsed, env)
	}
	switch {
	case err != nil:
		c.blame(path, err)
	case c.depth == 0:
		c.input, c.output = in, out
	case in != nil && !in.Traits().Finite:
		c.endless = true
	}
}
