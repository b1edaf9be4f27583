package app

import (
	"context"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/runtime/engine"
	"github.com/brume-edge/brume/host/internal/runtime/runner"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// A Backend keeps a pipeline's state, and runs the pipeline on it. Options.Backend chooses one for each pipeline, and
// no other code asks which it has. This package has Memory, Disk and Opened; Kafka and migration bring their own.
type Backend interface {
	// Check returns what keeps an otherwise correct pipeline from running on this backend. It does not connect.
	Check(*Pipeline) pipeline.Problems
	// Open is called once, when the pipeline starts. The storage serves every version that a reload brings.
	Open(*Pipeline) (Storage, error)
	// NewRunner restores one version of the pipeline. cfg has its nodes and the open store.
	NewRunner(p *Pipeline, cfg runner.Config) (Runner, error)
	// Allows returns nil, or why the backend cannot do that and what the user can do instead.
	Allows(Operation) error
}

// Storage is a pipeline's open store on this host.
type Storage struct {
	Store store.Store
	// Dir is the store's folder, or "" if the store is in memory.
	Dir string
	// Borrowed leaves it to the backend's maker to close the store. Otherwise the pipeline does, when it ends.
	Borrowed bool
}

// An Operation is something that not every backend can do to a running pipeline.
type Operation int

const (
	// Override swaps an actor's module or sets its parallelism, and stores that change.
	Override Operation = iota
	// Savepoint exports all of the state from this host's store.
	Savepoint
	// Migrate moves the pipeline, with its store, to another host.
	Migrate
	// Edit keeps, drops or renames a node's data as part of a reload.
	Edit
)

// A Runner runs one version of a pipeline. Any goroutine may call its methods.
type Runner interface {
	// These are documented at runner.Runner.
	Run(context.Context) error
	Close()
	Status() runner.Status
	Latencies() runner.Latencies
	Failures() []runner.Failure
	Commit(context.Context) error
	SetPaused(ctx context.Context, paused bool) error
	Steer(context.Context, func(*engine.Engine, runner.Save)) error
	Tap(ctx context.Context, tap *engine.Tap, started func()) error
	// KeyEntries fails with a *KeyElsewhere if another host has the key.
	KeyEntries(ctx context.Context, actor int, key []byte, limit int) ([]store.Change, error)

	// Stores returns the committed state that is on this host: one store, or one for each partition.
	Stores() []store.Reader
	// LetterStores returns the same stores with their runners.
	LetterStores() []LetterStore
	// Partitions is nil unless hosts share the pipeline.
	Partitions() []Partition
	// Accepts checks that the next version could run on the state that is not in Storage.
	Accepts(ctx context.Context, next *Pipeline) error
}

// A Partition says which hosts have one part of a pipeline's state.
type Partition struct {
	// Owner names the host that runs it, and URL is that host's API. Both are empty while it changes hands.
	Owner, URL string
	Standbys   []string
	// Here says that the owner is this host.
	Here bool
}

// KeyElsewhere is the error for a key whose state is not on this host.
type KeyElsewhere struct {
	Cause error
	// Host and URL say where to ask, if that is known.
	Host, URL string
}

func (e *KeyElsewhere) Error() string { return e.Cause.Error() }

// Backend returns the pipeline's backend: the one given to SetBackend, or else the App's choice.
func (p *Pipeline) Backend() Backend {
	if p.backend != nil {
		return p.backend
	}
	return p.app.Backend(p)
}

// SetBackend overrides the App's choice. Call it before the pipeline starts.
func (p *Pipeline) SetBackend(b Backend) { p.backend = b }
