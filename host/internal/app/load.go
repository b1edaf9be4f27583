package app

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/config/pack"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector/benthos"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/format/decode"
	"github.com/brume-edge/brume/host/internal/runtime/engine"
)

// A Pipeline is loaded and checked, and can be run once. Its lists follow those of Spec.
type Pipeline struct {
	Spec    *pipeline.Pipeline
	Inputs  []stream.Input
	Actors  []abi.Actor
	Outputs []stream.Output

	// Supervisor, if set, decides what a reload brings. Set it and Transition before the pipeline starts.
	Supervisor Supervisor
	Transition Transition

	app *App
	log *slog.Logger

	// digests has the SHA-256 of each actor's module, or "" if it has none.
	digests []string
	// reread loads the next version, for a reload.
	reread Loader

	// backend is nil until SetBackend or the start. All versions share it, and the storage.
	backend Backend
	storage Storage

	live     atomic.Pointer[Live]
	restored chan struct{}
	// reloading is held by a reload or a Handover, which then sends a request to the goroutine that runs the pipeline.
	reloading sync.Mutex
	requests  chan request
	// release frees the running version and the store. It is nil until the pipeline is restored.
	release func()

	// editsByAPI says that a reload has loaded this version, and can be asked to edit the store for it.
	editsByAPI bool

	gone atomic.Bool
	// rehearsed keeps the modules that Rehearse compiled from being freed.
	rehearsed *storedPipeline
}

// Load reads a pipeline file and checks everything short of connecting. Its error is pipeline.Problems.
func (a *App) Load(ctx context.Context, file string) (*Pipeline, error) {
	spec, problems := a.Connectors.Parser(a.LookupEnv).Load(file)
	return a.Assemble(ctx, spec, problems)
}

// LoadPack is Load for a pipeline that has its files with it. Its other relative paths start at dir.
func (a *App) LoadPack(ctx context.Context, packed *pack.Pack, dir string) (*Pipeline, error) {
	return a.LoadFrom(ctx, func() (*pipeline.Pipeline, pipeline.Problems) {
		return a.Connectors.Parser(a.LookupEnv).ParsePack(packed, dir)
	})
}

// LoadFrom is Load for the pipeline that read returns, now and at each reload.
func (a *App) LoadFrom(ctx context.Context, read func() (*pipeline.Pipeline, pipeline.Problems)) (*Pipeline, error) {
	spec, problems := read()
	p, err := a.Assemble(ctx, spec, problems)
	if err == nil {
		p.reread = func(ctx context.Context) (*Pipeline, error) { return a.LoadFrom(ctx, read) }
	}
	return p, err
}

// Assemble is Load for what a pipeline.Parser has returned.
func (a *App) Assemble(ctx context.Context, spec *pipeline.Pipeline, problems pipeline.Problems) (*Pipeline, error) {
	if spec == nil {
		return nil, problems
	}
	p := a.newPipeline(spec)
	p.reread = func(ctx context.Context) (*Pipeline, error) { return a.Load(ctx, cmp.Or(spec.Executable, spec.File)) }
	layer, more := p.connect()
	problems = append(problems, more...)
	for _, node := range spec.Actors {
		actor, more := p.loadActor(ctx, layer, node)
		p.Actors, problems = append(p.Actors, actor), append(problems, more...)
	}
	if problems = append(problems, engine.Check(spec, p.Actors)...); len(problems) == 0 {
		problems = p.Backend().Check(p)
	}
	if len(problems) > 0 {
		p.Close()
		return nil, problems.Sorted()
	}
	return p, nil
}

func (a *App) newPipeline(spec *pipeline.Pipeline) *Pipeline {
	return &Pipeline{
		Spec: spec, app: a, log: a.Log.With("pipeline", spec.Name),
		restored: make(chan struct{}), requests: make(chan request),
	}
}

// Layer returns what makes a pipeline's inputs, outputs and Benthos actors.
func (a *App) Layer(spec *pipeline.Pipeline) *benthos.Layer {
	return benthos.New(spec, benthos.Options{
		Connectors: a.Connectors, Log: a.Log.With("pipeline", spec.Name), Stdin: a.Stdin, Stdout: a.Stdout,
		StateDir: func() (string, error) { return a.StateRoot(spec.State.Dir) },
	})
}

// App returns the App that loaded the pipeline.
func (p *Pipeline) App() *App { return p.app }

// Log returns a logger that names the pipeline.
func (p *Pipeline) Log() *slog.Logger { return p.log }

// connect makes the inputs and outputs.
func (p *Pipeline) connect() (layer *benthos.Layer, problems pipeline.Problems) {
	layer = p.app.Layer(p.Spec)
	for _, in := range p.Spec.Inputs {
		input, more := layer.Input(in)
		p.Inputs, problems = append(p.Inputs, input), append(problems, more...)
		if _, err := decode.New(decode.Options{Format: in.Format, Log: p.log}); err != nil {
			problems = append(problems, p.Spec.Problem(in.Path("format"), "%v", err))
		}
	}
	for _, out := range p.Spec.Outputs {
		output, more := layer.Output(out)
		p.Outputs, problems = append(p.Outputs, output), append(problems, more...)
	}
	return layer, problems
}

// again returns a pipeline that has run, ready to run once more with the same actors.
func (p *Pipeline) again() (*Pipeline, error) {
	next := p.app.newPipeline(p.Spec)
	next.Actors, next.digests = p.Actors, p.digests
	_, problems := next.connect()
	return next, problems.Err()
}

// Close frees the actors of a pipeline that will not be run.
func (p *Pipeline) Close() { closeActors(p.Actors) }

// closeActors frees what actors hold in reserve. They can still be run afterwards.
func closeActors(actors []abi.Actor) {
	for _, actor := range actors {
		if actor != nil {
			actor.Close()
		}
	}
}
