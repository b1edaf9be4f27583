package app

import (
	"fmt"
	"log/slog"
	"slices"

	"github.com/brume-edge/brume/host/internal/app/admin"
	"github.com/brume-edge/brume/host/internal/base/suggest"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/runtime/manifest"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// Undecided is the error for a version that does not fit the store until the user has decided about some nodes' data.
type Undecided struct {
	pipeline.Problems
	Decisions []manifest.Decision
}

func (u *Undecided) Unwrap() error { return u.Problems }

// CheckStored checks that a reload or a start would accept the pipeline's store, which may be in use. It returns the
// store's folder. Its error is pipeline.Problems unless the store cannot be read.
func (p *Pipeline) CheckStored() (dir string, err error) {
	refuse := func(format string, args ...any) (string, error) {
		return "", pipeline.Problems{p.Spec.Problem(nil, format, args...)}
	}
	if p.InMemory() || p.Backend().Allows(Edit) != nil {
		return refuse("its state is not in a store on this disk; ask the host that runs it, " +
			"with `brume ctl reload --check`")
	}
	if dir, err = p.app.StoreDir(p.Spec); err != nil {
		return "", err
	}
	if !store.Exists(dir) {
		return refuse("there is no store in %s, so no running pipeline could be reloaded with this file; "+
			"a reload keeps the pipeline's name and store, and --state must be as `brume run` was given it", dir)
	}
	if slices.ContainsFunc(p.Spec.Inputs, p.readsStdin) {
		p.log.Warn("a pipeline that reads standard input can be restarted, but not reloaded")
	}
	return dir, store.Inspect(dir, p.fits)
}

func (p *Pipeline) readsStdin(in *pipeline.Input) bool {
	return p.app.Connectors.ReadsStdin(in.Component)
}

// fits checks that the pipeline could start on a store.
func (p *Pipeline) fits(s store.Reader) error {
	stored, err := p.readStored(s, slog.New(slog.DiscardHandler))
	if err == nil {
		stored.closeSwapped()
	}
	return err
}

// editCommand returns the command line that keeps, drops or renames a node's data, up to the node's name.
func (p *Pipeline) editCommand(verb string) string {
	if p.editsByAPI {
		return "brume ctl " + verb
	}
	return p.app.StateCommand(verb, p.Spec)
}

// KindOf returns the kind of a pipeline's node, or "" if it has none of that name.
func KindOf(spec *pipeline.Pipeline, name string) manifest.Kind {
	switch {
	case slices.ContainsFunc(spec.Inputs, func(in *pipeline.Input) bool { return in.Name == name }):
		return manifest.Input
	case slices.ContainsFunc(spec.Actors, func(a *pipeline.Actor) bool { return a.Name == name }):
		return manifest.Actor
	case slices.ContainsFunc(spec.Outputs, func(out *pipeline.Output) bool { return out.Name == name }):
		return manifest.Output
	}
	return ""
}

// preview returns the store as the edits would leave it for this version.
func (p *Pipeline) preview(s store.Reader, edits admin.Edits) (store.Reader, error) {
	renames := slices.Clone(edits.Rename)
	for i, r := range renames {
		if renames[i].Kind = KindOf(p.Spec, r.To); renames[i].Kind == "" {
			return nil, fmt.Errorf("%s has no node %q to take the data of %s; rename it there first%s",
				p.Spec.File, r.To, r.From, suggest.Hint(r.To, NodeNames(p.Spec)))
		}
	}
	edits.Rename = renames
	return edits.Preview(s)
}
