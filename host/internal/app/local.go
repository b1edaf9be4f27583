package app

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/runtime/runner"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// InMemory reports whether the pipeline needs no store on disk: its file says so, or nobody has named a place for
// state and all of its inputs end.
func (p *Pipeline) InMemory() bool {
	state := p.Spec.State
	if state.Store != "" || state.Dir != "" || p.app.StateDir != "" {
		return state.Store == "memory"
	}
	return !slices.ContainsFunc(p.Inputs, func(in stream.Input) bool { return !in.Traits().Finite })
}

// Local is the default of Options.Backend.
func Local(p *Pipeline) Backend {
	if p.InMemory() {
		return Memory{}
	}
	return Disk{}
}

// Memory is the backend whose state ends with the run.
type Memory struct{ oneStore }

// Open implements Backend.
func (Memory) Open(p *Pipeline) (Storage, error) {
	p.log.Info("state is in memory, and ends with this run")
	if p.Spec.State.Store == "" { // Nobody has asked to keep off the disk.
		return Storage{Store: store.NewTemp()}, nil
	}
	return Storage{Store: store.NewMemory()}, nil
}

// Allows implements Backend.
func (Memory) Allows(op Operation) error {
	if op == Migrate {
		return errors.New("its state is in memory; start it with --state to keep that on disk, from where it can move")
	}
	return nil
}

// Disk is the backend that keeps a store in the folder that App.StoreDir names.
type Disk struct{ oneStore }

// Open implements Backend.
func (Disk) Open(p *Pipeline) (Storage, error) {
	dir, err := p.app.StoreDir(p.Spec)
	if err != nil {
		return Storage{}, err
	}
	message := "state is in " + dir
	if !store.Exists(dir) {
		if err := p.checkNotRenamed(dir); err != nil {
			return Storage{}, err
		}
		message += ", which is new"
	}
	local, err := store.Disk{Log: p.log}.Open(dir)
	if err != nil {
		return Storage{}, err
	}
	p.log.Info(message)
	p.noteSource(dir)
	if err := Detach(local, p.log); err != nil {
		local.Close()
		return Storage{}, err
	}
	return Storage{Store: local, Dir: dir}, nil
}

// Detach is store.Detach, with a warning.
func Detach(s store.Store, log *slog.Logger) error {
	was, err := store.Detach(s)
	if was {
		log.Warn("this store was a mesh's copy, and is one no longer; " +
			"if the node rejoins while its peers have theirs, it gives way to them")
	}
	return err
}

// Opened is the backend for a store that is open already, such as a mesh's replica or a migration's copy.
type Opened struct {
	oneStore
	Storage
}

// Open implements Backend.
func (o Opened) Open(*Pipeline) (Storage, error) { return o.Storage, nil }

// replica is the backend for a mesh's copy of a store.
type replica struct{ Opened }

func (replica) Allows(op Operation) error {
	if op == Edit {
		return errors.New("in a mesh a reload cannot change the state; stop every member, the owner last, " +
			"run `brume state` on the owner's copy, and delete the pipeline's folder on the others")
	}
	return nil
}

// oneStore is the common part of the backends that have all of the state in Storage.
type oneStore struct{}

func (oneStore) Check(*Pipeline) pipeline.Problems { return nil }
func (oneStore) Allows(Operation) error            { return nil }

func (oneStore) NewRunner(_ *Pipeline, cfg runner.Config) (Runner, error) {
	r, err := runner.New(cfg)
	return oneRunner{r, cfg.Store}, err
}

type oneRunner struct {
	*runner.Runner
	store store.Reader
}

func (r oneRunner) Stores() []store.Reader                 { return []store.Reader{r.store} }
func (oneRunner) Partitions() []Partition                  { return nil }
func (oneRunner) Accepts(context.Context, *Pipeline) error { return nil }

func (r oneRunner) LetterStores() []LetterStore {
	return []LetterStore{{Store: r.store, Runner: r.Runner, First: 1, Step: 1}}
}
