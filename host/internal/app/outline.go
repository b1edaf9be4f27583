package app

import (
	"context"
	"slices"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/runtime/engine"
)

// An Outline is what can be known of a pipeline whose variables are not set.
type Outline struct {
	// Actors has the descriptions by node, but for actors that need a variable to load.
	Actors map[string]*abi.Description
	// InMemory says that it would run with its state in memory.
	InMemory bool
}

// Outline is Assemble for a command that neither runs the pipeline nor needs its variables.
func (a *App) Outline(
	ctx context.Context, spec *pipeline.Pipeline, problems pipeline.Problems,
) (Outline, pipeline.Problems) {
	p := &Pipeline{Spec: spec, app: a, log: a.Log.With("pipeline", spec.Name)}
	defer p.Close()
	layer, more := p.connect()
	problems = slices.Concat(problems, more)
	o := Outline{Actors: map[string]*abi.Description{}, InMemory: spec.State.Store == "memory"}
	for _, node := range spec.Actors {
		actor, more := p.loadActor(ctx, layer, node)
		if p.Actors, problems = append(p.Actors, actor), append(problems, more...); actor != nil {
			o.Actors[node.Name] = actor.Description()
		}
	}
	if spec.State.Store == "" && spec.State.Dir == "" {
		o.InMemory = true
		for i, in := range spec.Inputs {
			if p.Inputs[i] != nil {
				o.InMemory = o.InMemory && p.Inputs[i].Traits().Finite
			} else { // It could not be made without its variables.
				o.InMemory = o.InMemory && a.Connectors.Finite(in.Component)
			}
		}
	}
	return o, withoutUnset(append(problems, engine.Check(spec, p.Actors)...))
}
