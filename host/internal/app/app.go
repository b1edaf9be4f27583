// Package app puts the parts together: it loads pipelines, finds their stores and runs them.
package app

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"sync"

	"github.com/brume-edge/brume/host/internal/actor/sandbox"
	"github.com/brume-edge/brume/host/internal/base/cgroup"
	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/plugins"
	"github.com/brume-edge/brume/sdk/go/actor"
)

// Options configure an App. Connectors must be set. Package host documents the fields that it shares.
type Options struct {
	StateDir   string
	CacheDir   string
	PluginDirs []string
	Actors     map[string]func() actor.Actor
	Build      bool
	Final      bool
	// Measure turns on latencies and the lists of recent failures.
	Measure bool
	// Connectors has the components that pipelines may use.
	Connectors *connector.Registry
	// Backend chooses where a pipeline keeps its state. It defaults to Local.
	Backend func(*Pipeline) Backend
	// Builder compiles the source in dir to the module out. Build needs it.
	Builder func(ctx context.Context, dir, out string, log io.Writer) error

	LookupEnv      func(string) (string, bool)
	Log            *slog.Logger
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// An App holds what its pipelines share.
type App struct {
	Options
	Sandbox *sandbox.Sandbox
	// URL is where other hosts find this one's API. It is set before any pipeline starts, if there is an API.
	URL string

	// standard has the names in Actors that still stand for Brume's own code.
	standard map[string]bool
	budget   budget

	mu    sync.Mutex
	built map[string]error // by module path
}

// New fills in the defaults.
func New(opts Options) *App {
	linked, standard := plugins.Standard(), map[string]bool{}
	for name, ours := range linked {
		theirs := opts.Actors[name]
		standard[name] = theirs == nil || reflect.TypeOf(theirs()) == reflect.TypeOf(ours())
	}
	maps.Copy(linked, opts.Actors)
	opts.Actors = linked
	opts.Log = cmp.Or(opts.Log, slog.Default())
	opts.Stdin = cmp.Or[io.Reader](opts.Stdin, os.Stdin)
	opts.Stdout = cmp.Or[io.Writer](opts.Stdout, os.Stdout)
	opts.Stderr = cmp.Or[io.Writer](opts.Stderr, os.Stderr)
	if opts.LookupEnv == nil {
		opts.LookupEnv = os.LookupEnv
	}
	if opts.Backend == nil {
		opts.Backend = Local
	}
	a := &App{Options: opts, standard: standard, built: map[string]error{}}
	a.budget.limit, a.budget.demands = cgroup.MemoryLimit(), map[string]demand{}
	a.CacheDir = cmp.Or(a.CacheDir, a.env("BRUME_CACHE"), a.firstDir("CACHE_DIRECTORY"), userCache())
	a.PluginDirs = append(a.PluginDirs[:len(a.PluginDirs):len(a.PluginDirs)],
		filepath.SplitList(a.env("BRUME_PLUGINS"))...)
	a.Sandbox = sandbox.New(sandbox.Options{CacheDir: a.CacheDir, Log: a.Log})
	return a
}

// Close frees the compiled modules. No pipeline may be running.
func (a *App) Close() { a.Sandbox.Close() }

func (a *App) env(name string) string {
	value, _ := a.LookupEnv(name)
	return value
}

// firstDir reads a variable of systemd's, which may list several folders.
func (a *App) firstDir(name string) string {
	return append(filepath.SplitList(a.env(name)), "")[0]
}

func userCache() string {
	dir, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "brume")
}
