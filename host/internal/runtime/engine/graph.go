package engine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/base/suggest"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
)

// Check reports what is wrong with a graph once its actors have described
// themselves. An element of actors is nil if that actor could not be loaded.
func Check(p *pipeline.Pipeline, actors []abi.Actor) (problems pipeline.Problems) {
	ports := map[string][]string{}
	for i, a := range p.Actors {
		if actors[i] != nil {
			ports[a.Name] = append([]string{pipeline.ErrorsPort}, actors[i].Description().Ports...)
		}
	}
	checkFrom := func(kind, node string, from []pipeline.Port) {
		for _, port := range from {
			if known, ok := ports[port.Node]; ok && port.Name != "" && !slices.Contains(known, port.Name) {
				problems = append(problems, p.Problem([]string{kind, node, "from"},
					"from = %q: actor %s has no port %q%s",
					port.String(), port.Node, port.Name, suggest.Hint(port.Name, known)))
			}
		}
	}
	for _, a := range p.Actors {
		checkFrom("actor", a.Name, a.From)
	}
	for _, out := range p.Outputs {
		checkFrom("output", out.Name, out.From)
	}
	return append(problems, checkPerKey(p, actors)...)
}

// checkPerKey refuses the places where a key's own watermark has no meaning.
func checkPerKey(p *pipeline.Pipeline, actors []abi.Actor) (problems pipeline.Problems) {
	type upstream struct{ perKey, shared, rekeyed string }
	seen := map[string]upstream{}
	for _, in := range p.Inputs {
		if in.PerKey() {
			seen[in.Name] = upstream{perKey: in.Name}
		} else {
			seen[in.Name] = upstream{shared: in.Name}
		}
	}
	for i, a := range p.Actors {
		var up upstream
		for _, port := range a.From {
			from := seen[port.Node]
			up = upstream{max(up.perKey, from.perKey), max(up.shared, from.shared), max(up.rekeyed, from.rekeyed)}
		}
		if up.perKey != "" && len(a.Key) > 0 {
			up.rekeyed = a.Name
		}
		seen[a.Name] = up
		waits := a.StateTTL > 0 || actors[i] != nil && actors[i].Description().EventTimers
		var why string
		switch {
		case up.perKey == "":
		case a.OrderByTime:
			why = `order = "time" needs one watermark for all keys; use the reorder actor instead`
		case waits && up.rekeyed != "":
			why = fmt.Sprintf("actor %s gives its records other keys; key them at the input instead", up.rekeyed)
		case waits && up.shared != "":
			why = fmt.Sprintf("input %s, which this actor also waits for, has not; give both the same", up.shared)
		}
		if why != "" {
			problems = append(problems,
				p.Problem([]string{"actor", a.Name}, `input %s has watermark = "per_key", but %s`, up.perKey, why))
		}
	}
	return problems
}

// Fields returns the fields to extract from an input's records. A swap can add fields. Until the batches have those,
// the actor extracts them itself.
func (e *Engine) Fields(input int) []string { return e.inputs[input].fields }

func (e *Engine) build() error {
	p, nodes := e.cfg.Pipeline, e.nodes
	for i, spec := range p.Inputs {
		in, err := e.newInput(spec)
		if err != nil {
			return fmt.Errorf("input.%s: %w", spec.Name, err)
		}
		in.lossless = e.lossless(i)
		e.inputs, nodes[spec.Name] = append(e.inputs, in), &in.node
	}
	for i, spec := range p.Actors {
		a := e.newActor(spec, connect(nodes, spec.From, spec.Via))
		e.actors, nodes[spec.Name] = append(e.actors, a), &a.node
		if err := a.start(e.cfg.Actors[i]); err != nil {
			return fmt.Errorf("actor.%s: %w", spec.Name, err)
		}
	}
	e.channels = make([]*channelOutput, len(p.Outputs))
	for i, spec := range p.Outputs {
		e.outputs = append(e.outputs, connect(nodes, spec.From, nil))
		if spec.Component.IsChannel() && e.cfg.Carry != nil {
			var err error
			if e.channels[i], err = e.newChannelOutput(i, spec); err != nil {
				return fmt.Errorf("output.%s: %w", spec.Name, err)
			}
		}
	}
	return nil
}

func connect(nodes map[string]*node, from []pipeline.Port, via map[string]string) *merge {
	m := &merge{edges: make([]edge, len(from))}
	for i, name := range from {
		source := nodes[cmp.Or(via[name.Node], name.Node)]
		if source.port(name.Name) == nil { // A channel input has the ports that are read.
			source.named = append(source.named, &port{name: name.Name})
		}
		port := source.port(name.Name)
		port.read = true
		m.edges[i] = edge{name: name, node: source, port: port}
	}
	return m
}
