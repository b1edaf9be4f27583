package manifest

import (
	"maps"
	"slices"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// Park lets the nodes that a pipeline lacks keep their data. Call it before Update.
func (m *Manifest) Park(p *pipeline.Pipeline) {
	for name, node := range m.Nodes {
		node.Parked = !slices.ContainsFunc(p.Inputs, func(in *pipeline.Input) bool { return in.Name == name }) &&
			!slices.ContainsFunc(p.Actors, func(a *pipeline.Actor) bool { return a.Name == name }) &&
			!slices.ContainsFunc(p.Outputs, func(out *pipeline.Output) bool { return out.Name == name })
		m.Nodes[name] = node
	}
}

// Reshaped lists the actors that may store, in a pipeline, what their present code could not read.
func (m *Manifest) Reshaped(p *pipeline.Pipeline, actors []abi.Actor) (names []string) {
	nodes := describe(p, actors)
	for _, a := range p.Actors {
		old, known := m.Nodes[a.Name]
		if _, change := nodes[a.Name].conflict(old, old.Versions); known && old.Kind == Actor && change != "" {
			names = append(names, a.Name)
		}
	}
	return names
}

// Misfits lists those of a pipeline's nodes that Update would not let use the data under their names.
func (m *Manifest) Misfits(s store.Reader, p *pipeline.Pipeline, actors []abi.Actor) (names []string, _ error) {
	nodes := describe(p, actors)
	for _, name := range slices.Sorted(maps.Keys(m.Nodes)) {
		if _, exists := nodes[name]; !exists {
			continue
		}
		alone := &Manifest{Nodes: map[string]Node{name: m.Nodes[name]}}
		problems, err := alone.Update(s, p, actors, func(string) string { return "" })
		if err != nil {
			return nil, err
		}
		if len(problems) > 0 {
			names = append(names, name)
		}
	}
	return names, nil
}
