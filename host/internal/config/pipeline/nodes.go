package pipeline

import (
	"slices"
	"strings"

	"github.com/brume-edge/brume/host/internal/base/suggest"
	"github.com/brume-edge/brume/host/internal/core/record"
)

// A node is a table that names an input, actor or output, usable or not.
type node struct {
	kind, name string
	usable     bool
	// from is as written, and ports is where its checked form goes.
	from  []string
	ports *[]Port
	actor *Actor
}

func (n *node) path(keys ...string) []string { return Below([]string{n.kind, n.name}, keys...) }

// ActorBodies lists the options of which an actor has exactly one.
func ActorBodies() []string { return []string{"wasm", "script", "use", "mapping", "processors"} }

func (r *reader) readNodes(top Table, kind string, read func(*node, Table)) {
	all, ok := top[kind].(Table)
	if !ok && top[kind] != nil {
		r.fail([]string{kind}, "each %s is a table with a name of its own: write [%[1]s.NAME]", kind)
	}
	for _, name := range r.doc.Keys([]string{kind}, all) {
		n := &node{kind: kind, name: name, usable: true}
		table, ok := all[name].(Table)
		if !ok {
			r.fail(n.path(), "expected a table, not %s; each %s begins with [%[2]s.NAME]", Describe(all[name]), kind)
			continue
		}
		if len(r.nodes) == MaxNodes {
			r.fail(n.path(), "a pipeline has at most %d nodes; split it", MaxNodes)
			return
		}
		if err := CheckName(name); err != nil {
			r.fail(n.path(), "%v", err)
			n.usable = false
		}
		if other := r.byName[name]; other != nil {
			r.fail(n.path(), "the %s on line %d has this name too; rename one of them",
				other.kind, r.doc.Line(other.path()))
			n.usable = false
		} else {
			r.byName[name] = n
		}
		r.nodes = append(r.nodes, n)
		read(n, table)
	}
}

func (r *reader) readInput(n *node, table Table) {
	in := &Input{Name: n.name}
	in.Component = r.readWithComponent(n, table, inputOptions(in))
	r.chooseFormat(n, table, &in.Format)
	r.checkDecodedBy(n, in)
	r.needs(n, table, "time_format", "time")
	r.needs(n, table, "dedupe_for", "dedupe")
	if n.usable {
		r.Inputs = append(r.Inputs, in)
	}
}

func (r *reader) readOutput(n *node, table Table) {
	out := &Output{
		Name: n.name, Format: record.Format{MaxSize: record.DefaultMaxSize, MaxDepth: record.DefaultMaxDepth},
	}
	n.ports = &out.From
	out.Component = r.readWithComponent(n, table, outputOptions(out, &n.from))
	r.chooseFormat(n, table, &out.Format)
	if n.usable {
		r.Outputs = append(r.Outputs, out)
	}
}

// readActor leaves it to link to put the actor in its place in the pipeline.
func (r *reader) readActor(n *node, table Table) {
	a := &Actor{Name: n.name}
	n.actor, n.ports = a, &a.From
	options := actorOptions(a, &n.from)
	rest := r.read(n.path(), table, options)
	r.unknown(n.path(), rest, options)
	r.settleParallelism(n, table, a)

	bodies := slices.DeleteFunc(r.doc.Keys(n.path(), table), func(key string) bool {
		return !slices.Contains(ActorBodies(), key)
	})
	slipped := slices.ContainsFunc(ActorBodies(), func(body string) bool {
		return misspelt(body, rest, names(options))
	})
	switch {
	case len(bodies) > 1:
		r.fail(n.path(bodies[1]), "an actor runs one thing, but this has %s; make an actor of each",
			strings.Join(bodies, " and "))
	case len(bodies) == 1:
		r.needs(n, table, "source", "wasm")
		r.needs(n, table, "sha256", "wasm", "use")
		r.needs(n, table, "params", "wasm", "script", "use")
	case table["source"] != nil && !slipped:
		r.needs(n, table, "source", "wasm")
	case !slipped:
		r.fail(n.path(), "the actor has nothing to run; give it one of %s", suggest.List(ActorBodies()))
	}
	if len(bodies) != 1 || a.Wasm+a.Script+a.Use+a.Mapping == "" && a.Processors == nil {
		n.usable = false
	}
}

func (r *reader) settleParallelism(n *node, table Table, a *Actor) {
	if a.Auto {
		if a.Parallelism = a.MinParallelism; a.MaxParallelism != 0 && a.MaxParallelism < a.MinParallelism {
			r.fail(n.path("max_parallelism"), "%d is less than min_parallelism, which is %d",
				a.MaxParallelism, a.MinParallelism)
		}
		return
	}
	// A variable may choose between "auto" and a number, so these are refused only when nothing does.
	for _, option := range []string{"min_parallelism", "max_parallelism", "latency_target"} {
		if table[option] != nil && table["parallelism"] == nil {
			r.fail(n.path(option), `works only with parallelism = "auto"; add that, or remove %s`, option)
		}
	}
}

// needs refuses an option that would do nothing without one of the others.
func (r *reader) needs(n *node, table Table, option string, others ...string) {
	if table[option] != nil && !slices.ContainsFunc(others, func(other string) bool { return table[other] != nil }) {
		r.fail(n.path(option), "works only with %s; add that, or remove %s", strings.Join(others, " or "), option)
	}
}

// readWithComponent reads a node's options, and takes the table that is left over as its component.
func (r *reader) readWithComponent(n *node, table Table, options []Option) Component {
	var components, unknown []string
	ownTables := names(slices.DeleteFunc(slices.Clone(options), func(o Option) bool { return o.Fields == nil }))
	for _, key := range r.read(n.path(), table, options) {
		_, isTable := table[key].(Table)
		if isTable && suggest.Nearest(key, ownTables) == "" || slices.Contains(r.parser.Bare, key) {
			components = append(components, key)
		} else {
			unknown = append(unknown, key)
		}
	}
	switch {
	case len(components) > 1:
		r.fail(n.path(components[1]), "an %s has one component, but this has %s; make an %[1]s of each",
			n.kind, strings.Join(components, " and "))
	case len(components) == 0:
		r.fail(n.path(), "the %s names no component; add one as a table, such as mqtt = { ... } or %s = {}",
			n.kind, map[string]string{inputKind: "stdin", outputKind: "stdout"}[n.kind])
	}
	for _, key := range unknown {
		switch {
		case key == "processors":
			r.fail(n.path(key), "processors belong to an actor; move them to an [actor.NAME] table")
		case len(components) == 1 && suggest.Nearest(key, names(options)) == "":
			r.fail(n.path(key), "unknown key; put it inside %s if it is that component's, or choose from %s",
				components[0], suggest.List(names(options)))
		default:
			r.unknown(n.path(), []string{key}, options)
		}
	}
	if len(components) != 1 {
		n.usable = false
		return Component{}
	}
	if options, ok := table[components[0]].(Table); ok {
		return Component{Name: components[0], Options: options}
	}
	return Component{Name: components[0], Value: table[components[0]]}
}
