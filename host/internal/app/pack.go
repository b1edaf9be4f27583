package app

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brume-edge/brume/host/internal/config/pack"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/format/formats"
)

// Pack checks a pipeline as far as can be done without its variables, and gathers its files.
func (a *App) Pack(ctx context.Context, file string) (*pack.Pack, error) {
	// With no variable set, nothing of this environment can reach the packed file.
	spec, found := a.Connectors.Parser(func(string) (string, bool) { return "", false }).Load(file)
	if spec == nil {
		return nil, found
	}
	if spec.Pack != nil {
		return nil, pipeline.Problems{{File: file, Message: "it is packed already; name the pipeline's TOML file"}}
	}
	p, err := a.Assemble(ctx, spec, found)
	if err == nil {
		p.Close()
	}
	problems, _ := errors.AsType[pipeline.Problems](err)
	if problems = append(withoutUnset(problems), spec.Unpackable()...); len(problems) > 0 {
		return nil, problems
	}
	return a.gather(spec)
}

// gather reads a pipeline's modules, schemas and other files.
func (a *App) gather(spec *pipeline.Pipeline) (_ *pack.Pack, err error) {
	packed := &pack.Pack{Name: filepath.Base(spec.File), Text: spec.Text(), Files: map[string][]byte{}}
	for _, node := range spec.Actors {
		if path := cmp.Or(node.Wasm, a.Plugins()[node.Use]); path != "" {
			if packed.Files[node.ModuleOption()], err = readModule(path, false); err != nil {
				return nil, err
			}
		}
	}
	for option, format := range spec.Schemas() {
		if packed.Files[option], err = formats.ReadSchema(*format); err != nil {
			return nil, pipeline.Problems{{File: spec.File, Path: option, Message: err.Error()}}
		}
	}
	for _, file := range spec.Files() {
		packed.Files[file.PackedName()] = file.Data
	}
	return packed, nil
}

// withoutUnset drops the problems of variables that are not set, and an actor's objections to params that use them.
func withoutUnset(all pipeline.Problems) pipeline.Problems {
	return slices.DeleteFunc(slices.Clone(all), func(p pipeline.Problem) bool {
		return p.Unset || strings.Contains(p.Path, ".params") &&
			slices.ContainsFunc(all, func(unset pipeline.Problem) bool {
				return unset.Unset && strings.HasPrefix(unset.Path+".", p.Path+".")
			})
	})
}
