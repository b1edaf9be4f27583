package app

import (
	"context"
	"log/slog"

	"github.com/brume-edge/brume/host/internal/cluster/migrate/mirror"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// The methods in this file start a pipeline in steps, so that a host that is taking
// it over does all that is slow, or can fail, before the pipeline is its own.

// Rehearse checks that the pipeline fits a store, and compiles the modules that were swapped into it.
func (p *Pipeline) Rehearse(s store.Reader) error {
	stored, err := p.readStored(s, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	stored.closeSwapped()
	p.rehearsed = stored
	return nil
}

// RestoreOn starts the pipeline's actors on a store in dir, and neither reads nor sends. Unless it
// fails, the store is then the pipeline's, and Serve or Abandon must follow.
func (p *Pipeline) RestoreOn(dir string, s store.Store) error {
	cfg := p.config()
	if err := useDurable(&cfg, dir, &mirror.Source{Store: s}); err != nil {
		return err
	}
	return p.adopt(cfg)
}

// Serve runs a restored pipeline until it ends, or ctx has. It calls started once the inputs have.
func (p *Pipeline) Serve(ctx context.Context, started func()) error {
	defer p.Abandon()
	return p.serve(ctx, started)
}

// Abandon frees a restored pipeline, and closes its store.
func (p *Pipeline) Abandon() {
	p.release()
	p.Close()
}
