package app

import (
	"context"

	"github.com/brume-edge/brume/host/internal/runtime/runner"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// A Loader returns a pipeline's next version.
type Loader func(context.Context) (*Pipeline, error)

// A Supervisor stands in for reading a pipeline's file again. It gives reload the version that it chooses.
type Supervisor func(ctx context.Context, reload func(context.Context, Loader) error) error

// A Transition says how a version takes over the store from the one before. With the zero value, it must fit the store
// as that is.
type Transition struct {
	// Prepare, if set, is called just before the version starts, when no other runs. It may change the store, and
	// returns the dead letters that are to run first, if any.
	Prepare func(s store.Store, durable bool) (*runner.Letters, error)
	// Mends says that Prepare makes the store fit, so that a reload does not check that beforehand.
	Mends bool
	// Parks leaves the data of nodes that this version lacks in the store, for a later one.
	Parks bool
}

func (t Transition) prepare(cfg runner.Config) (*runner.Letters, error) {
	if t.Prepare == nil {
		return nil, nil
	}
	if err := store.RollBack(cfg.Store, cfg.Store.Commit); err != nil { // A crash may have left half of a step.
		return nil, err
	}
	return t.Prepare(cfg.Store, cfg.Resume.Durable)
}
