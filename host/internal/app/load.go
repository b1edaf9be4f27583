package app

import (
	"context"
	"log/slog"
	"sync/atomic"

	"github.com/brume-edge/brume/host/internal/abi"
	"github.com/brume-edge/brume/host/internal/connect"
	"github.com/brume-edge/brume/host/internal/engine"
	"github.com/brume-edge/brume/host/internal/pipeline"
	"github.com/brume-edge/brume/host/internal/record/decode"
	"github.com/brume-edge/brume/host/internal/runner"
	"github.com/brume-edge/brume/host/internal/stream"
)

// A Pipeline is loaded and checked, and can be run once. Its lists follow those of Spec.
type Pipeline struct {
	Spec    *pipeline.Pipeline
	Inputs  []stream.Input
	Actors  []abi.Actor
	Outputs []stream.Output

	app    *App
	log    *slog.Logger
	runner atomic.Pointer[runner.Runner]
}

// Load reads a pipeline file and checks everything short of connecting. Its error is pipeline.Problems.
func (a *App) Load(ctx context.Context, file string) (*Pipeline, error) {
	spec, problems := pipeline.LoadWith(file, a.LookupEnv)
	return a.Assemble(ctx, spec, problems)
}

// Assemble is Load for what pipeline.Parse has returned.
func (a *App) Assemble(ctx context.Context, spec *pipeline.Pipeline, problems pipeline.Problems) (*Pipeline, error) {
	if spec == nil {
		return nil, problems
	}
	p := &Pipeline{Spec: spec, app: a, log: a.Log.With("pipeline", spec.Name)}
	layer := connect.New(spec, connect.Options{Log: p.log, Stdin: a.Stdin, Stdout: a.Stdout})
	for _, in := range spec.Inputs {
		input, more := layer.Input(in)
		p.Inputs, problems = append(p.Inputs, input), append(problems, more...)
		if _, err := decode.New(decode.Options{Format: in.Format, Log: p.log}); err != nil {
			problems = append(problems, spec.Problem([]string{"input", in.Name, "format"}, "%v", err))
		}
	}
	for _, node := range spec.Actors {
		actor, more := p.loadActor(ctx, layer, node)
		p.Actors, problems = append(p.Actors, actor), append(problems, more...)
	}
	for _, out := range spec.Outputs {
		output, more := layer.Output(out)
		p.Outputs, problems = append(p.Outputs, output), append(problems, more...)
	}
	if problems = append(problems, engine.Check(spec, p.Actors)...); len(problems) > 0 {
		p.Close()
		return nil, problems.Sorted()
	}
	return p, nil
}

// Close frees the actors of a pipeline that will not be run.
func (p *Pipeline) Close() {
	for _, actor := range p.Actors {
		if actor != nil {
			actor.Close()
		}
	}
}
