// Package engine runs batches through a pipeline's graph. It has no clock and
// writes nothing: the caller says what time it is, and commits what Cut returns.
//
// For one order of input records, the results depend on neither parallelism nor
// batch size. Every record has a place (Seq, Watermark) in its step, and every
// port is kept in that order.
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

	// Carry, if set, takes the place of Sink.Send for the outputs that are channels.
	Carry func(output int, c *record.Carried)
	// Failed, if set, sees every failure, whether or not a node reads it.
	Failed func(*store.DeadLetter)
	// Stopwatch, if set, turns measuring on. Any goroutine may read it.
	Stopwatch func() time.Duration
	// Halted, if set, is asked between the calls that narrow a trap, each of which may take a whole timeout. Its error
	// ends the step.
	Halted func() error
}

// A Sink takes what leaves the graph, and copies what it keeps.
type Sink interface {
	// Send passes a record to the output with that place in Pipeline.Outputs.
	Send(output int, rec *record.Record)
	// SetAside passes a failure that no node reads.
	SetAside(*store.DeadLetter)
}

// An Engine serves one goroutine. After an error it is fit only to be closed, and
// nothing since the last Cut may be committed.
type Engine struct {
	inputs  []*input
	actors  []*actor
	outputs []*merge
	// channels has one for each output that is a channel, and nil for the rest.
	channels []*channelOutput

	// nodes has the inputs and actors by name.
	nodes       map[string]*node
	outputNames []string
	taps        []*Tap

	sink      Sink
	carry     func(int, *record.Carried)
	failed    func(*store.DeadLetter)
	stopwatch func() time.Duration
	halted    func() error
	log       *slog.Logger
	cache     *cache
	// draft holds the uncommitted changes to collections and indexes.
	draft *store.Draft
}

// New builds the graph and starts the actors' instances. The pipeline has passed Check.
func New(cfg Config) (*Engine, error) {
	e := &Engine{
		sink: cfg.Sink, carry: cfg.Carry, failed: cfg.Failed, stopwatch: cfg.Stopwatch, halted: cfg.Halted,
		log: cfg.Log, draft: store.NewDraft(cfg.Store),
	}
	e.cache = &cache{store: cfg.Store, budget: cfg.Pipeline.State.Cache}
	if err := e.build(cfg); err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
}

// Close stops the actors' instances.
func (e *Engine) Close() {
	for _, a := range e.actors {
		a.withdraw()
		for _, w := range a.workers {
			w.close()
		}
	}
}

// Step runs a batch through the graph, and may change the batch. It came from the
// input with that place in Pipeline.Inputs, with the values of Fields.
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

// End says that an input will deliver no more. If that is final, time ends there
// too, which closes what was waiting for it; otherwise that stays open for the next run.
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

// Replay gives an actor a dead letter of its own again.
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
		if outlet := e.channels[i]; outlet != nil {
			if err := outlet.run(s); err != nil {
				return err
			}
			continue
		}
		for rec := range from.all {
			e.sink.Send(i, rec.Record)
		}
	}
	e.serveTaps()
	for _, in := range e.inputs {
		in.reset()
	}
	for _, a := range e.actors {
		a.reset()
	}
	e.cache.trim()
	return nil
}

// Uncommitted is about how many bytes of state have changed since the last Cut.
// Watermarks don't count: they may wait for a commit that is needed anyway.
func (e *Engine) Uncommitted() int64 {
	size := e.cache.dirty + e.draft.Size()
	for _, in := range e.inputs {
		if in.dedupe != nil {
			size += in.dedupe.known.size
		}
	}
	return size
}

// Cut appends the changes since the last Cut. Committed must come before the next.
func (e *Engine) Cut(changes []store.Change) []store.Change {
	for _, in := range e.inputs {
		changes = in.cut(changes)
	}
	for _, outlet := range e.channels {
		if outlet != nil {
			changes = outlet.cut(changes)
		}
	}
	return e.draft.Cut(e.cache.cut(changes))
}

// Committed says that the store holds what Cut returned.
func (e *Engine) Committed() {
	for _, in := range e.inputs {
		if in.dedupe != nil {
			in.dedupe.known.committed()
		}
	}
	e.draft.Committed()
	e.cache.committed()
}
