package split

import (
	"cmp"
	"context"
	"slices"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/tool/split/workflow"
)

// The tables that hold a pipeline's nodes.
const (
	inputKind  = "input"
	actorKind  = "actor"
	outputKind = "output"
)

// A source is the pipeline that is being split.
type source struct {
	spec       *pipeline.Pipeline
	connectors *connector.Registry
	// written has its values as they are in the file, with their variables.
	written  table
	inMemory bool
	// nodes come after those that they read.
	nodes  []*node
	byName map[string]*node
}

// A node is what splitting needs to know of an input, actor or output.
type node struct {
	kind, name, group string
	from              []pipeline.Port
	written           table
	// module and the format's schema are files that go with it.
	module string
	format record.Format

	perKey, stateful bool
	// sorts is true if it takes its records in time order.
	needsWatermarks, sorts bool

	part *part
}

// noVariables leaves every variable unset, so that no value from this environment is written into the parts.
func noVariables(string) (string, bool) { return "", false }

// loadSource returns nil if the file is no pipeline. With problems, the source serves only to check the groups.
func loadSource(ctx context.Context, a *app.App, file string, raw []byte) (*source, pipeline.Problems) {
	spec, problems := a.Connectors.Parser(noVariables).Parse(file, raw)
	doc, err := pipeline.ParseDocument(file, raw)
	if spec == nil || err != nil {
		return nil, problems
	}
	outline, problems := a.Outline(ctx, spec, problems)
	s := &source{
		spec: spec, written: ordered(doc, nil, doc.Root).(table), inMemory: outline.InMemory,
		connectors: a.Connectors, byName: map[string]*node{},
	}
	add := func(n *node) {
		n.written = s.written.table(n.kind).table(n.name)
		for _, port := range n.from {
			n.perKey = n.perKey || s.byName[port.Node].perKey
		}
		s.nodes, s.byName[n.name] = append(s.nodes, n), n
	}
	for _, in := range spec.Inputs {
		add(&node{kind: inputKind, name: in.Name, group: in.Group, format: in.Format, perKey: in.PerKey()})
	}
	plugins := a.Plugins()
	for _, actor := range spec.Actors {
		n := &node{
			kind: actorKind, name: actor.Name, group: actor.Group, module: cmp.Or(actor.Wasm, plugins[actor.Use]),
		}
		n.from = slices.DeleteFunc(slices.Clone(actor.From), func(p pipeline.Port) bool {
			return s.byName[p.Node] == nil
		})
		add(n)
		// With other values in its variables, an actor may keep state or set timers that it doesn't now.
		desc, unsure := outline.Actors[n.name], len(variablesIn(n.written.get("params"))) > 0
		timers := unsure || desc != nil && desc.EventTimers
		n.stateful = timers || desc != nil && len(desc.Values)+len(desc.Collections) > 0
		n.sorts = actor.OrderByTime || actor.Use == "reorder"
		n.needsWatermarks = timers || actor.OrderByTime || actor.StateTTL > 0 ||
			len(variablesIn([]any{n.written.get("order"), n.written.get("state_ttl")})) > 0
	}
	for _, out := range spec.Outputs {
		from := slices.DeleteFunc(slices.Clone(out.From), func(p pipeline.Port) bool { return s.byName[p.Node] == nil })
		add(&node{
			kind: outputKind, name: out.Name, group: out.Group, from: from, format: out.Format,
			needsWatermarks: out.Component.IsChannel() && out.WatermarkEvery > 0,
		})
	}
	return s, append(problems, spec.Unsplittable()...)
}

// graph has every node that the file names, even one with problems, so that a group may name it.
func (s *source) graph() *workflow.Graph {
	g := workflow.New(s.spec.Name)
	for _, kind := range []string{inputKind, actorKind, outputKind} {
		for _, e := range s.written.table(kind) {
			g.Add(workflow.Vertex{Name: e.key, Task: kind})
		}
	}
	for _, n := range s.nodes {
		to, _ := g.Find(n.name)
		for _, port := range n.from {
			from, _ := g.Find(port.Node)
			g.Join(from, to)
		}
	}
	return g
}

// ownCut goes by each node's group option.
func (s *source) ownCut() (*cut, pipeline.Problems) {
	c := newCut(s.graph())
	var problems pipeline.Problems
	for v, vertex := range c.Vertices {
		switch n := s.byName[vertex.Name]; {
		case n == nil:
		case n.group == "":
			problems = append(problems,
				s.spec.Problem([]string{n.kind, n.name}, `it is in no group; add group = "NAME"`))
		default:
			if !slices.Contains(c.groups, n.group) {
				c.groups = append(c.groups, n.group)
			}
			c.of[v] = slices.Index(c.groups, n.group)
		}
	}
	if c.groups == nil && problems != nil {
		return nil, fault(s.spec.File,
			`no node names its group; give each group = "NAME", or add --groups FILE or --auto K`)
	}
	return c, problems
}
