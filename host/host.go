// Package host embeds Brume in a Go program.
//
// The program can link in its own actors, inputs and outputs, through Options, and its own
// Benthos components, by registering them with Benthos's package service before Load.
package host

import (
	"context"
	"errors"
	"io"
	"log/slog"

	"github.com/brume-edge/brume/host/internal/api"
	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/cluster/migrate"
	"github.com/brume-edge/brume/host/internal/cluster/migrate/ownership"
	"github.com/brume-edge/brume/host/internal/cluster/migrate/policy"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/wiring"
	"github.com/brume-edge/brume/sdk/go/actor"
)

// Options configure a Host. The zero value behaves as `brume run` does with no flags.
type Options struct {
	// StateDir holds each pipeline's store, in a folder with the pipeline's name.
	// It wins over the pipeline's own dir.
	StateDir string
	// CacheDir keeps compiled modules. It defaults to $BRUME_CACHE, $CACHE_DIRECTORY or the user's cache folder.
	CacheDir string
	// PluginDirs are searched for NAME.wasm when an actor has use = "NAME", before those in $BRUME_PLUGINS.
	PluginDirs []string
	// Actors are linked in beside the standard ones. They run outside the sandbox, with no limits.
	Actors map[string]func() actor.Actor
	// Inputs and Outputs are the program's own components, by the name that pipelines give them: lower-case words
	// joined by underscores. One replaces a built-in component of that name. New panics at any other name, and at
	// channel and kafka.
	Inputs  map[string]Input
	Outputs map[string]Output
	// Build compiles each actor's source when its pipeline is loaded.
	Build bool
	// Final says that time ends with the inputs, which closes every window even though state is on disk.
	Final bool

	// Listen is the HOST:PORT at which Run serves the HTTP API and the dashboard. Without it, nothing listens.
	// The token is $BRUME_TOKEN, or else one that is generated into the state folder.
	Listen string
	// TLSCert and TLSKey name PEM files. Off loopback they are required, unless AllowPlainHTTP is set.
	TLSCert, TLSKey string
	AllowPlainHTTP  bool

	// Accept, with Listen, has Run take pipelines from other hosts, and run those that it took before, until its
	// context ends.
	Accept bool
	// Such a pipeline may use only the files in AllowDirs, the first of which its relative paths start at,
	// the variables in AllowVars and the programs in AllowCommands.
	AllowDirs, AllowVars, AllowCommands []string

	// LookupEnv finds the variables in pipeline files. It defaults to os.LookupEnv.
	LookupEnv func(name string) (string, bool)
	// Log defaults to slog.Default.
	Log *slog.Logger
	// The streams default to the process's. Stderr gets compilers' messages and, with state in memory, failed records.
	Stdin          io.Reader
	Stdout, Stderr io.Writer

	// Ready, if not nil, is called by Run once every pipeline has started.
	Ready func()
}

// A Host loads and runs pipelines, which share its compiled modules.
type Host struct {
	app   *app.App
	ready func()
	api   api.Options
}

// New returns a Host, which must be closed.
func New(o Options) *Host {
	h := &Host{ready: o.Ready}
	h.app = wiring.NewApp(app.Options{
		StateDir: o.StateDir, CacheDir: o.CacheDir, PluginDirs: o.PluginDirs, Actors: o.Actors,
		Connectors: connectors(o.Inputs, o.Outputs), Build: o.Build, Final: o.Final, Measure: o.Listen != "",
		LookupEnv: o.LookupEnv, Log: o.Log, Stdin: o.Stdin, Stdout: o.Stdout, Stderr: o.Stderr,
	})
	h.api = api.Options{Listen: o.Listen, TLSCert: o.TLSCert, TLSKey: o.TLSKey, AllowPlainHTTP: o.AllowPlainHTTP}
	if o.Accept {
		h.api.Accept = &policy.Policy{
			Connectors: h.app.Connectors, Dirs: o.AllowDirs, Variables: o.AllowVars, Commands: o.AllowCommands,
		}
	}
	return h
}

// Close frees the compiled modules, once no pipeline is running.
func (h *Host) Close() { h.app.Close() }

// Load reads a pipeline file and checks everything short of connecting. Its error
// lists all of the problems, one a line.
func (h *Host) Load(ctx context.Context, file string) (*Pipeline, error) {
	p, err := h.app.Load(ctx, file)
	if err != nil {
		return nil, err
	}
	return &Pipeline{p}, nil
}

// Run runs pipelines until their inputs have ended and their outputs have everything,
// or until ctx ends, when it commits what they have read and returns nil. If one can't
// start, none does; after that, one that fails leaves the others running. One that has
// moved to another host is left out, which is an error only if nothing else is to run.
func (h *Host) Run(ctx context.Context, pipelines ...*Pipeline) error {
	loaded := make([]*app.Pipeline, len(pipelines))
	for i, p := range pipelines {
		loaded[i] = p.loaded
	}
	switch {
	case h.api.Listen != "":
		return api.Run(ctx, h.app, h.api, loaded, h.ready)
	case migrate.Marked(loaded):
		return migrate.New(h.app, nil, nil).Run(ctx, loaded, h.ready)
	default:
		return app.Run(ctx, loaded, h.ready)
	}
}

// IsInvalid reports whether an error of Load or Run blames the pipeline file or the options, so a retry is useless.
func IsInvalid(err error) bool {
	return errors.As(err, new(pipeline.Problems)) || errors.As(err, new(api.OptionError)) ||
		errors.As(err, new(ownership.Elsewhere))
}

// A Pipeline is loaded and checked, and can be run once.
type Pipeline struct{ loaded *app.Pipeline }

// Name returns the pipeline's name.
func (p *Pipeline) Name() string { return p.loaded.Spec.Name }

// Moved reports whether the pipeline has ended by moving to another host.
func (p *Pipeline) Moved() bool { return p.loaded.Gone() }

// Reload reads a running pipeline's file and modules again, and goes on with them from the
// same state. If they are wrong or don't start, it says why and the old ones run on.
func (p *Pipeline) Reload(ctx context.Context) error { return p.loaded.Reload(ctx) }

// Watch calls changed whenever the pipeline's file or one of its modules has changed, until ctx ends.
func (p *Pipeline) Watch(ctx context.Context, changed func()) { p.loaded.Watch(ctx, changed) }

// Close frees a pipeline that will not be run. Run does so itself.
func (p *Pipeline) Close() { p.loaded.Close() }
