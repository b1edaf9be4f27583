// Package policy decides which pipelines a host takes from others.
package policy

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/brume-edge/brume/host/internal/config/pack"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/connector/benthos"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format"
	"github.com/brume-edge/brume/host/internal/format/formats"
)

// A Policy lists what a pipeline may use of its host, besides the network. Empty lists allow nothing.
type Policy struct {
	// Connectors says which components may move, and which of their options lead to files and programs.
	Connectors *connector.Registry
	// Dirs hold the files that it may read and write. Its relative paths start at the first.
	Dirs []string
	// Private folders are the host's own, and are not allowed even within Dirs.
	Private             []string
	Variables, Commands []string
}

// Read parses a pipeline, and returns it only if it is allowed. It reads no file, and no variable that is not allowed.
func (p *Policy) Read(
	packed *pack.Pack, lookupEnv func(string) (string, bool),
) (*pipeline.Pipeline, pipeline.Problems) {
	// Such a name would move the folder that relative paths and programs start at.
	if name := filepath.Base(packed.Name); name == "." || !filepath.IsLocal(name) {
		return nil, pipeline.Problems{{File: name, Message: "that is not the name of a pipeline file"}}
	}
	base := "" // Every path is then refused.
	if len(p.Dirs) > 0 {
		base = p.Dirs[0]
	}
	spec, problems := p.Connectors.Parser(func(name string) (string, bool) {
		if !slices.Contains(p.Variables, name) {
			return "", false
		}
		return lookupEnv(name)
	}).ParsePack(packed, base)
	if spec == nil {
		return nil, problems
	}
	a := &audit{Policy: p, spec: spec, movable: map[connector.Kind]map[string]benthos.Component{}}
	spec.EachVariable(func(path []string, name string) {
		if !slices.Contains(p.Variables, name) {
			a.refuse(path, "this host does not let pipelines read the variable %s; start it with --allow-var %[1]s",
				name)
		}
	})
	// A variable that is not allowed counts as not set, which needs no second report.
	refused := slices.Clone(a.problems)
	a.problems = append(a.problems, slices.DeleteFunc(problems, func(found pipeline.Problem) bool {
		return slices.ContainsFunc(refused, func(r pipeline.Problem) bool { return r.Path == found.Path })
	})...)
	if a.pipeline(); len(a.problems) > 0 {
		return nil, a.problems.Sorted()
	}
	spec.State.Dir = "" // The host chooses.
	return spec, nil
}

// An audit collects what one pipeline may not do.
type audit struct {
	*Policy
	spec     *pipeline.Pipeline
	problems pipeline.Problems
	// movable caches the results of described.
	movable map[connector.Kind]map[string]benthos.Component
}

func (a *audit) refuse(path []string, format string, args ...any) {
	a.problems = append(a.problems, a.spec.Problem(path, format, args...))
}

func (a *audit) pipeline() {
	if store := a.spec.State.Store; store != "" && store != "local" {
		a.refuse([]string{"state", "store"}, "is %q on this host, but the state that moves is local", store)
	}
	for _, in := range a.spec.Inputs {
		a.format(in.Path(), in.Format)
		a.component(connector.KindInput, in.Path(), in.Component.Table())
	}
	for _, actor := range a.spec.Actors {
		// A packed pipeline's modules come from the pack alone, and its source is never built.
		a.mapping(actor.Path("mapping"), actor.Mapping)
		for i, table := range actor.Processors {
			a.component(connector.KindProcessor, element(actor.Path("processors"), i), table)
		}
	}
	for _, out := range a.spec.Outputs {
		a.format(out.Path(), out.Format)
		a.component(connector.KindOutput, out.Path(), out.Component.Table())
	}
}

func (a *audit) format(node []string, f record.Format) {
	if f.SchemaText == "" {
		a.file(pipeline.Below(node, "schema"), f.Schema)
	}
	for _, option := range format.Paths(formats.Of(f).Options) {
		a.file(pipeline.Below(node, strings.Split(option, ".")...), f.Text(option))
	}
}
