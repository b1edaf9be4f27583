package kafkastate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/cluster/kafkastate/repartition"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/runtime/manifest"
	"github.com/brume-edge/brume/host/internal/runtime/runner"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// cacheFolder, in a pipeline's state folder, holds the host's own store and the caches of its partitions.
const cacheFolder = "kafka"

// Backend is the app.Backend for store = "kafka".
type Backend struct{}

// TopologyOf is NewTopology for a loaded pipeline.
func TopologyOf(p *app.Pipeline) (*Topology, pipeline.Problems) { return NewTopology(partsOf(p)) }

func partsOf(p *app.Pipeline) Parts {
	parts := Parts{Spec: p.Spec, Inputs: p.Inputs, Actors: p.Actors, Connectors: p.App().Connectors}
	for i, node := range p.Spec.Actors {
		// Any other code may give a record a new key as it emits it, and does not say so beforehand.
		parts.KeepsKeys = append(parts.KeepsKeys, p.IsStandard(i) || node.Mapping != "" || node.Processors != nil)
	}
	return parts
}

// Check implements app.Backend.
func (Backend) Check(p *app.Pipeline) pipeline.Problems {
	_, problems := TopologyOf(p)
	return problems
}

// Open opens the host's own store, which holds little but its ID.
func (Backend) Open(p *app.Pipeline) (app.Storage, error) {
	dir, err := p.App().StoreDir(p.Spec)
	if err != nil {
		return app.Storage{}, err
	}
	dir = filepath.Join(dir, cacheFolder)
	own, err := store.Disk{Log: p.Log()}.Open(dir)
	if damage, ok := errors.AsType[*store.DamageError](err); ok {
		p.Log().Warn("this host's own store is damaged, so it starts as a new host", "cause", damage.Cause)
		if err = os.RemoveAll(damage.Path); err == nil {
			own, err = store.Open(dir)
		}
	}
	if err != nil {
		return app.Storage{}, err
	}
	p.Log().Info("state is in Kafka, with a cache in " + dir)
	return app.Storage{Store: own, Dir: dir}, nil
}

// NewRunner implements app.Backend.
func (Backend) NewRunner(p *app.Pipeline, cfg runner.Config) (app.Runner, error) {
	topology, problems := TopologyOf(p)
	if problems != nil {
		return nil, problems
	}
	own, err := manifest.Load(cfg.Store)
	if err != nil {
		return nil, err
	}
	r, err := New(Config{
		Parts: partsOf(p), Topology: topology, Runner: cfg, Dir: p.Dir(), ID: own.ID, URL: p.App().URL,
		StateCommand: p.App().StateCommands(p.Spec), NewOutput: p.App().Layer(p.Spec).Output,
	})
	return backendRunner{r}, err
}

// Allows refuses every operation, since each needs all of the state on one host.
func (Backend) Allows(op app.Operation) error {
	switch op {
	case app.Savepoint:
		return errors.New(
			"this host has only some of the state, which is in Kafka; `brume state export` reads all of it from there")
	case app.Migrate:
		return errors.New("its state is in Kafka, so there is nothing to move; " +
			"start the same pipeline on the other host, and then stop this one")
	case app.Edit:
		return errors.New("its state is in Kafka, where all hosts must agree on it; " +
			"stop them all, and use `brume state keep`, `drop` or `rename`")
	default:
		return ErrNotInFile
	}
}

// CheckNoCache refuses to start a new local store in dir, if the pipeline last ran there with its state in Kafka.
func CheckNoCache(p *app.Pipeline, dir string) error {
	cache := filepath.Join(dir, cacheFolder)
	if _, err := os.Stat(cache); err != nil || store.Exists(dir) {
		return nil
	}
	return fmt.Errorf(`the pipeline last ran with store = "kafka"; `+
		"to take its state along, export it with the file as it was and run `%s FILE`; to start afresh, remove %s",
		p.App().StateCommand("import", p.Spec), cache)
}

// backendRunner puts a Runner in the terms of app.Runner.
type backendRunner struct{ *Runner }

func (r backendRunner) Accepts(ctx context.Context, next *app.Pipeline) error {
	topology, problems := TopologyOf(next)
	if problems != nil {
		return problems
	}
	return r.Runner.Accepts(ctx, partsOf(next), topology)
}

func (r backendRunner) KeyEntries(ctx context.Context, actor int, key []byte, limit int) ([]store.Change, error) {
	entries, err := r.Runner.KeyEntries(ctx, actor, key, limit)
	if where, ok := errors.AsType[*ElsewhereError](err); ok {
		err = &app.KeyElsewhere{Cause: err, Host: where.Owner.Name, URL: where.Owner.URL}
	} else if errors.Is(err, ErrNotHere) {
		err = &app.KeyElsewhere{Cause: err}
	}
	return entries, err
}

func (r backendRunner) LetterStores() (all []app.LetterStore) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, t := range r.liveLocked() {
		all = append(all, app.LetterStore{
			Store: t.store, Runner: t.Runner,
			First: repartition.LetterNumber(t.number, len(r.tasks), 1), Step: uint64(len(r.tasks)),
		})
	}
	return all
}

func (r backendRunner) Partitions() (all []app.Partition) {
	for _, p := range r.Runner.Partitions() {
		standbys := []string{}
		for _, peer := range p.Followers {
			standbys = append(standbys, peer.Name)
		}
		all = append(all, app.Partition{Owner: p.Owner.Name, URL: p.Owner.URL, Standbys: standbys, Here: p.Here})
	}
	return all
}
