package cases

import (
	"context"
	"fmt"
	"slices"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
)

// A Runner has a file's actors loaded.
type Runner struct {
	*File
	app    *app.App
	loaded *app.Pipeline
}

// Start loads the actors. Its error is pipeline.Problems.
func (f *File) Start(ctx context.Context, a *app.App) (*Runner, error) {
	// The components are left out, since they may need certificates and the like that only the gateway has.
	bare := *f.spec
	bare.Inputs, bare.Outputs, bare.State.Store = nil, nil, "memory"
	for _, in := range f.spec.Inputs {
		stub := *in
		stub.Component, stub.Format = pipeline.Component{Name: "stdin", Options: pipeline.Table{}},
			jsonFormat(in.Format)
		bare.Inputs = append(bare.Inputs, &stub)
	}
	for _, out := range f.spec.Outputs {
		bare.Outputs = append(bare.Outputs, &pipeline.Output{
			Name: out.Name, From: out.From, Component: pipeline.Component{Name: "stdout", Options: pipeline.Table{}},
		})
	}
	loaded, err := a.Assemble(ctx, &bare, nil)
	if err != nil {
		return nil, err
	}
	return &Runner{File: f, app: a, loaded: loaded}, nil
}

// Close frees the actors.
func (r *Runner) Close() { r.loaded.Close() }

// Run returns where a case differs from what it expects. An error means that it could not go on.
func (r *Runner) Run(ctx context.Context, c *Case) (found []Difference, err error) {
	w, err := newWorld(r, c)
	if err != nil {
		return nil, fmt.Errorf("%s:%d: %w", r.Path, c.Line, err)
	}
	defer w.stop()
	for _, s := range c.steps {
		if err := w.do(ctx, s); err != nil {
			return found, fmt.Errorf("%s:%d: %w", r.Path, r.doc.Line(s.path), err)
		}
		if !s.checks {
			continue
		}
		for i, out := range r.spec.Outputs {
			found = r.compare(found, Difference{
				what: "output " + out.Name, path: pipeline.Below(s.path, expectKey, out.Name), want: s.expect[out.Name],
				got: w.records[i], same: sameRecord,
			})
		}
		found = r.compare(found, Difference{
			what: "dead letters", path: pipeline.Below(s.path, lettersKey), want: s.letters, got: w.letters,
			same: sameLetter, letters: true,
		})
		w.forget()
	}
	return found, nil
}

func (r *Runner) compare(found []Difference, d Difference) []Difference {
	if slices.EqualFunc(d.want, d.got, d.same) {
		return found
	}
	d.file, d.line = r.Path, r.doc.Line(d.path)
	return append(found, d)
}
