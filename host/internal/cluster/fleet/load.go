package fleet

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/cluster/fleet/registry"
	"github.com/brume-edge/brume/host/internal/cluster/fleet/release"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// A gateway is where the releases of one source are kept.
type gateway struct {
	app    *app.App
	source registry.Address
	folder folder
	record record
}

// Parse reads the pipeline that a stopped gateway would run, as a pipeline.Parser reads a file.
func Parse(a *app.App, address string) (*pipeline.Pipeline, pipeline.Problems) {
	g := gateway{app: a}
	var err error
	if g.source, err = registry.ParseAddress(address); err != nil {
		return nil, pipeline.Problems{{File: "PIPELINE", Message: err.Error()}}
	}
	if g.folder, err = folderOf(a, g.source); err == nil {
		g.record, err = g.folder.readRecord()
	}
	r := cmp.Or(g.record.current(), g.record.attempted(refused))
	if r == nil {
		err = cmp.Or(err, errors.New("no release of it has run here; give --state the folder that brume run was given"))
		return nil, pipeline.Problems{{File: address, Message: err.Error()}}
	}
	return g.parse(r)
}

func (g *gateway) parse(r *release.Release) (*pipeline.Pipeline, pipeline.Problems) {
	packed, err := r.Pack(g.folder.read)
	if err != nil {
		return nil, pipeline.Problems{{File: r.Name, Message: err.Error()}}
	}
	if len(g.record.Held) > 0 {
		packed.Name = g.record.File
	}
	spec, problems := g.app.Connectors.Parser(g.app.LookupEnv).ParsePack(packed, "")
	if spec != nil {
		spec.File = g.source.String() // Messages that suggest a command put it there.
		problems = append(problems, CheckState(spec)...)
	}
	return spec, problems
}

// CheckState refuses a pipeline whose state a gateway could not take back to an earlier release.
func CheckState(spec *pipeline.Pipeline) pipeline.Problems {
	if !spec.State.InKafka() {
		return nil
	}
	return pipeline.Problems{spec.Problem([]string{"state", "store"},
		"a release keeps its state on the gateway, since no host could go back alone on state that others share; "+
			"remove store, or deliver this pipeline with `brume pack`")}
}

// load checks a release, and compiles its modules.
func (f *Follower) load(ctx context.Context, r *release.Release) (*app.Pipeline, error) {
	spec, problems := f.parse(r)
	p, err := f.app.Assemble(ctx, spec, problems)
	if problems, ok := errors.AsType[pipeline.Problems](err); ok {
		for i := range problems {
			problems[i].File = r.Name
		}
	}
	if err != nil {
		return nil, err
	}
	p.Supervisor = f.supervise
	return p, nil
}

// loadNext is load for a release that is to follow the current one.
func (f *Follower) loadNext(ctx context.Context, r *release.Release) (*app.Pipeline, error) {
	p, err := f.load(ctx, r)
	if err != nil {
		return nil, err
	}
	var old *pipeline.Pipeline
	if f.running != nil {
		old = f.running.Live().Spec
	} else if now := f.record.current(); now != nil {
		old, _ = f.parse(now)
	}
	switch spec := p.Spec; {
	case old == nil:
	case spec.Name != old.Name:
		err = pipeline.Problems{spec.Problem([]string{"name"},
			"the gateway's state is that of %q; keep that name, or give another pipeline its own repository", old.Name)}
	case spec.State.Dir != old.State.Dir || spec.State.Store != old.State.Store:
		err = pipeline.Problems{spec.Problem([]string{"state"},
			"a release cannot move the gateway's state; keep dir and store as they were")}
	case f.endless && ends(p):
		err = pipeline.Problems{spec.Problem(nil,
			"all of its inputs end, which would stop the gateway; to keep reading files, set follow = true")}
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// ends reports whether a pipeline stops by itself.
func ends(p *app.Pipeline) bool {
	return !slices.ContainsFunc(p.Inputs, func(in stream.Input) bool { return !in.Traits().Finite })
}
