// Package engine runs batches through a pipeline's graph. It has no clock and writes nothing: the caller says what time
// it is, and commits the changes that Cut returns.
//
// One pass over the graph is a step. Within a step every record has a position, (Seq, Watermark), and every port is
// sorted by it. So for one order of input records, results depend on neither parallelism nor batch size.
package engine

import (
	"cmp"
	"fmt"
	"log/slog"
	"time"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// Config is what an Engine is made from.
type Config struct {
	Pipeline *pipeline.Pipeline
	// Actors has one element for each of Pipeline.Actors.
	Actors []abi.Actor
	Store  store.Reader
	Sink   Sink
	Log    *slog.Logger
	// Final says that time ends with the inputs, so that no later run adds to their windows.
	Final bool

	// Replayable, if set, says whether an input reads on from a stored position after a stop, as files always do.
	Replayable func(input int) bool
	// Carry, if set, takes the place of Sink.Send for the outputs that are channels.
	Carry func(output int, c *record.Carried)
	// Failed, if set, sees every failure, whether or not a node reads it.
	Failed func(*store.DeadLetter)
	// Stopwatch, if set, turns on latency measurement. It must be safe to call from any goroutine.
	Stopwatch func() time.Duration
	// Pace is a stopwatch for the calls of actors that have several instances, so that a job goes to only as many as it
	// is worth. Without it, a job goes to all. It must be safe to call from any goroutine.
	Pace func() time.Duration
	// Halted, if set, is called before each retry after a trap, since a retry may take a whole timeout. An error from
	// it ends the step.
	Halted func() error
	// Relieve, if set, is called often within a step. If much is waiting for a commit, it may call Cut and Committed.
	// What it stores then is half of a step, and must be undone unless a later Cut between two steps is committed.
	Relieve func() error
	// ScratchDir is the folder for a step's results that do not fit in memory. "" is the system's temporary one.
	ScratchDir string

	limits limits
}

// A Sink takes what leaves the graph, and copies what it keeps.
type Sink interface {
	// Send passes a record to the output with that index in Pipeline.Outputs.
	Send(output int, rec *record.Record)
	// DeadLetter passes a dead letter: a failure that no node reads from an errors port.
	DeadLetter(*store.DeadLetter)
}

// An Engine must be used by one goroutine. After an error it can only be closed, and nothing since the last Cut may be
// committed.
type Engine struct {
	cfg     Config
	inputs  []*input
	actors  []*actor
	outputs []*merge
	// channels is indexed like outputs, and is nil where an output is not a channel.
	channels []*channelOutput

	// nodes has the inputs and actors by name.
	nodes map[string]*node
	taps  []*Tap

	cache *cache
	// draft holds the uncommitted changes to collections and indexes.
	draft     *store.Draft
	residents *residents
	scratch   scratch

	replaying bool
}

// New builds the graph and starts the actors' instances. The pipeline has passed Check.
func New(cfg Config) (*Engine, error) {
	cfg.limits = cmp.Or(cfg.limits, defaultLimits)
	e := &Engine{cfg: cfg, draft: store.NewDraft(cfg.Store), nodes: map[string]*node{}}
	e.cache = &cache{store: cfg.Store, budget: cfg.Pipeline.State.Cache}
	e.residents = newResidents(e.cache, e.draft)
	e.scratch = scratch{dir: cfg.ScratchDir, maxInHeap: cfg.limits.spooled}
	if err := e.build(); err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
}

// Close stops the actors' instances.
func (e *Engine) Close() {
	e.scratch.reset()
	for _, a := range e.actors {
		a.withdraw()
		for _, w := range a.workers {
			w.close()
		}
	}
}

// Step runs a batch through the graph, and may modify the batch. input is an index in Pipeline.Inputs, and the batch
// holds the values of that input's Fields.
func (e *Engine) Step(input int, batch *record.Batch, now int64) error {
	in := e.inputs[input]
	in.began = cmp.Or(in.began, now)
	ceiling := in.clock.ceiling
	if err := in.admit(batch, now); err != nil {
		return err
	}
	return e.run(&step{
		input: in, timeline: in.main.records, now: now, ready: batch.Ready, releases: in.clock.ceiling > ceiling,
	})
}

// End says that an input will deliver no more. If final is set, its watermark moves to the end of time, which closes
// every window. Otherwise they stay open for the next run.
func (e *Engine) End(input int, final bool, now int64) error {
	in := e.inputs[input]
	in.finished, in.ended = true, final
	s := &step{input: in, now: now, releases: true, measuresSilence: true}
	if in.spec.Component.ReadsFiles() {
		// A key that this run has no rows for has been silent since an earlier one.
		in.uptime = uptime{since: record.NoTime, until: cmp.Or(in.began, now), current: true}
	}
	return e.run(s)
}

// Replay delivers one of an actor's dead letters to it again.
func (e *Engine) Replay(actor int, letter *store.DeadLetter, now int64) error {
	e.actors[actor].replay = letter
	return e.run(&step{now: now})
}

// run visits the actors in topological order, then the outputs.
func (e *Engine) run(s *step) error {
	if s.ready == 0 {
		s.ready = e.elapsed()
	}
	for _, a := range e.actors {
		if err := a.run(s); err != nil {
			return fmt.Errorf("actor.%s: %w", a.name, err)
		}
	}
	for i, from := range e.outputs {
		if channel := e.channels[i]; channel != nil {
			if err := channel.run(s); err != nil {
				return err
			}
			continue
		}
		if err := e.send(from, func(rec arrival) { e.cfg.Sink.Send(i, rec.Record) }); err != nil {
			return err
		}
	}
	if e.serveTaps(); e.scratch.err != nil {
		return e.scratch.err
	}
	e.scratch.reset()
	for _, in := range e.inputs {
		in.reset()
	}
	for _, a := range e.actors {
		a.reset()
	}
	e.cache.trim()
	return nil
}

// send passes on the records for an output.
func (e *Engine) send(from *merge, pass func(arrival)) error {
	for rec := range from.all {
		if pass(rec); rec.row%relieveEvery == relieveEvery-1 {
			if err := e.relieve(true); err != nil {
				return err
			}
		}
	}
	return nil
}

// Uncommitted is about how many bytes of state have changed since the last Cut.
// Watermarks don't count: they may wait for a commit that is needed anyway.
func (e *Engine) Uncommitted() int64 {
	size := e.cache.dirty + e.draft.Size() + e.residents.dirty
	for _, in := range e.inputs {
		if in.dedupe != nil {
			size += in.dedupe.known.size
		}
	}
	return size
}

// Cut appends the changes made since the last Cut. Call Committed before calling it again.
func (e *Engine) Cut(changes []store.Change) []store.Change {
	for _, in := range e.inputs {
		changes = in.cut(changes)
	}
	for _, channel := range e.channels {
		if channel != nil {
			changes = channel.cut(changes)
		}
	}
	return e.residents.cut(e.draft.Cut(e.cache.cut(changes)))
}

// Committed says that the store holds what Cut returned.
func (e *Engine) Committed() {
	for _, in := range e.inputs {
		if in.dedupe != nil {
			in.dedupe.known.committed()
		}
	}
	e.draft.Committed()
	e.residents.committed()
	e.cache.committed()
}
