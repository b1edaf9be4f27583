package manifest

import (
	"fmt"
	"maps"
	"slices"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
)

// untagged returns the layouts of state that was stored without layout tags. They follow from the actor's params at the
// time, of which the manifest has only digests. If a param cannot be recovered, its name is returned as unknown, with
// empty layouts, so that none of that state is read.
func (old Node) untagged(params pipeline.Table, actor abi.Actor) (layouts abi.Layouts, unknown string, err error) {
	desc := actor.Description()
	if old.Tagged || len(desc.Layouts) == 0 {
		return old.Untagged, "", nil
	}
	earlier, edited := maps.Clone(params), false
	for _, param := range desc.Params {
		was, shaped := old.Params[param.Name]
		if !shaped || param.ShapesState || was == digest(params, param) {
			continue
		}
		entries, ok := entriesOf(params[param.Name])
		if ok {
			earlier[param.Name], ok = entries.search(was)
		}
		if edited = true; !ok {
			return make(abi.Layouts, len(desc.Layouts)), param.Name, nil
		}
	}
	if edited {
		if actor, err = abi.Reconfigure(actor, func(cfg *abi.Config) { cfg.Params = earlier }); err != nil {
			return nil, "", err
		}
	}
	return actor.Description().Layouts, "", nil
}

// misplaced names a changed param that would make an actor without layouts misread its state, if there is one: a list
// or table whose entries may have moved, or two params that have exchanged values.
func (old Node) misplaced(node Node, params pipeline.Table) string {
	for _, name := range slices.Sorted(maps.Keys(node.Params)) {
		was, now := old.Params[name], node.Params[name]
		if was == "" || was == now {
			continue
		}
		if entries, ok := entriesOf(params[name]); ok && !entries.beginsWith(was) {
			return name
		}
		for other, digest := range old.Params {
			if digest == now && node.Params[other] == was {
				return name + " and " + other
			}
		}
	}
	return ""
}

// Fit returns the actor configured to read the node's untagged state as well. Call it after Update.
func (m *Manifest) Fit(node string, actor abi.Actor) (abi.Actor, error) {
	untagged, layouts := m.Nodes[node].Untagged, actor.Description().Layouts
	if untagged == nil || len(layouts) == 0 || untagged.Equal(layouts) {
		return actor, nil
	}
	actor.Close()
	fitted, err := abi.Reconfigure(actor, func(cfg *abi.Config) { cfg.Untagged = untagged })
	if err != nil {
		return nil, fmt.Errorf("actor.%s: %w", node, err)
	}
	return fitted, nil
}

// FitAll is Fit for each of a pipeline's actors.
func (m *Manifest) FitAll(p *pipeline.Pipeline, actors []abi.Actor) (fitted []abi.Actor, err error) {
	fitted = make([]abi.Actor, len(actors))
	for i := 0; i < len(actors) && err == nil; i++ {
		fitted[i], err = m.Fit(p.Actors[i].Name, actors[i])
	}
	return fitted, err
}
