// Package runner drives one pipeline: it reads the inputs ahead of the engine,
// commits behind it, and only then acknowledges inputs and releases outputs.
package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/base/measure"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/runtime/engine"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// stopGrace is how long a stopping pipeline waits for a commit, its outputs, or its inputs to close.
const stopGrace = 5 * time.Second

// Config is what a Runner is made from. Its lists follow those of the Pipeline.
type Config struct {
	Pipeline *pipeline.Pipeline
	Inputs   []stream.Input
	Actors   []abi.Actor
	Outputs  []stream.Output

	Store store.Store
	// Resume is passed to each input and output, with its own position.
	Resume stream.Resume
	// Identify, if set, gives each of them its own StoreID and FirstName.
	Identify func(node string) (storeID, firstName string)
	// Renew, if set, gives one of them a new StoreID, and returns the change that stores it. The engine's goroutine
	// calls it.
	Renew func(node string) (storeID string, change store.Change)
	// MaxBacklog is for the outputs that set none.
	MaxBacklog int64
	// MaxDeadLetters is for a pipeline that sets none.
	MaxDeadLetters int64
	// OnFlash says that the store is on an SD card or eMMC.
	OnFlash bool
	// Final says that time ends with the inputs.
	Final bool
	// Replay, if set, leaves the inputs alone and runs the dead letters that it picks instead.
	Replay func(number uint64, letter *store.DeadLetter) bool
	// ReplayFirst, if set, runs some dead letters before any record of the inputs.
	ReplayFirst *Letters

	// Measure turns on the latencies and the list of recent failures.
	Measure bool

	// Paused starts it paused. Until the first SetPaused, an input that fails stops it with no record run.
	Paused bool
	// Prepare, if set, steers the engine before its first batch.
	Prepare func(*engine.Engine, Save)
	// Started, if set, is called once the inputs have started.
	Started func()

	// Now reads the wall clock. It defaults to the system's.
	Now func() time.Time
	Log *slog.Logger
	// Stderr gets the dead letters when the store is not durable.
	Stderr io.Writer
	// ListLetters is the command that lists them when it is.
	ListLetters string

	// partSize lets tests have small parts.
	partSize int64
}

func (c *Config) resume(node string) stream.Resume {
	resume := c.Resume
	if c.Identify != nil {
		resume.StoreID, resume.FirstName = c.Identify(node)
	}
	return resume
}

// A Runner runs a pipeline once.
type Runner struct {
	cfg         Config
	clock       *steadyClock
	engine      *engine.Engine
	readers     []*reader
	drains      []*drain
	committer   *committer
	pending     pending
	deadLetters deadLetterLog
	failures    failures
	whole       measure.Recorder
	replayed    int64
	paused      bool
	// pauseSet says that SetPaused has been called.
	pauseSet atomic.Bool

	// calls run on the engine's goroutine, between two batches, until done is closed.
	calls chan func()
	done  chan struct{}
	// repairs are taken like batches, until loopDone is closed.
	repairs chan *repairJob
	// loopDone is closed before done, when the engine takes no more batches.
	loopDone chan struct{}
	// final is the Status once done is closed.
	final Status

	started time.Time
	// fail stops the pipeline at once, with an error.
	fail context.CancelCauseFunc
	// halt stops it with an error too, but first commits and delivers what it can. The engine's goroutine calls it.
	halt func(error)
	// relieve is the loop's method of that name.
	relieve func() error
	// failure returns the error given to fail, or nil.
	failure func() error
	// deadline is nil unless the pipeline has been stopped with one.
	deadline func() *timedStop
}

// New restores a pipeline from its store and starts its actors. Close must follow.
func New(cfg Config) (*Runner, error) {
	r := &Runner{
		cfg: cfg, paused: cfg.Paused, started: time.Now(), clock: newSteadyClock(cfg.Now), calls: make(chan func()),
		done: make(chan struct{}), loopDone: make(chan struct{}), repairs: make(chan *repairJob),
	}
	r.deadLetters.cfg = &r.cfg
	err := store.RollBack(cfg.Store, cfg.Store.Commit)
	if err == nil {
		err = r.clock.resume(&cfg)
	}
	if err != nil {
		return nil, err
	}
	if r.committer, err = newCommitter(r); err != nil {
		return nil, err
	}
	for i, spec := range cfg.Pipeline.Outputs {
		d, err := newDrain(r, spec, cfg.Outputs[i])
		if err != nil {
			return nil, fmt.Errorf("output.%s: %w", spec.Name, err)
		}
		r.drains = append(r.drains, d)
	}
	r.pending = pending{
		runner: r, positions: make([][]byte, len(cfg.Inputs)), receipts: make([]func() stream.Pages, len(cfg.Inputs)),
	}
	graph := engine.Config{
		Pipeline: cfg.Pipeline, Actors: cfg.Actors, Store: cfg.Store, Sink: &r.pending,
		Carry: r.pending.carry, Log: cfg.Log, Final: cfg.Final, Halted: func() error { return r.failure() },
	}
	graph.Replayable = func(input int) bool { return cfg.Inputs[input].Traits().Replayable }
	graph.Relieve, graph.Pace = func() error { return r.relieve() }, r.stopwatch
	if cfg.Resume.Durable {
		graph.ScratchDir = filepath.Dir(cfg.Resume.CacheDir)
	}
	if cfg.Measure {
		graph.Stopwatch, graph.Failed = r.stopwatch, r.failures.add
	}
	if r.engine, err = engine.New(graph); err == nil && cfg.Prepare != nil {
		cfg.Prepare(r.engine, r.pending.store)
	}
	return r, err
}

// Run runs until the inputs have ended and the outputs have everything, or until ctx
// ends; it then commits what it has read. Neither is an error. See DrainDeadline for a quicker stop.
func (r *Runner) Run(ctx context.Context) error {
	// life outlasts ctx, so that stopping can finish its work, and ends with the first failure.
	life, fail := context.WithCancelCause(context.WithoutCancel(ctx))
	defer fail(nil)
	r.failure = func() error { return context.Cause(life) }
	ctx, halt := context.WithCancel(ctx)
	defer halt()
	var halted error
	r.fail, r.halt = fail, func(err error) {
		halted = cmp.Or(halted, err)
		halt()
	}
	defer context.AfterFunc(ctx, func() {
		grace := time.AfterFunc(2*stopGrace, func() { fail(errStopTimeout) })
		context.AfterFunc(life, func() { grace.Stop() })
	})()

	reading, stopReading := context.WithCancel(ctx)
	defer stopReading()
	defer context.AfterFunc(life, stopReading)()
	sending, stopSending := context.WithCancel(life)
	defer stopSending()
	r.deadline = func() *timedStop { return timedStopOf(ctx) }
	defer context.AfterFunc(ctx, func() {
		if deadline := r.deadline(); deadline != nil {
			time.AfterFunc(deadline.Cancel-time.Since(deadline.at), stopSending)
		}
	})()

	var readers, drains, committer sync.WaitGroup
	l := newLoop(r)
	err := r.startInputs(reading, l.batches, &readers)
	if err == nil {
		err = r.committer.flushNow()
	}
	if err == nil {
		committer.Go(func() { r.committer.run(life) })
		for _, d := range r.drains {
			drains.Go(func() { d.run(sending) })
		}
		if r.cfg.Started != nil {
			r.cfg.Started()
		}
		err = l.run(life, ctx.Done())
	}
	if err != nil {
		r.halt(err)
		l.awaitCommit(life)
	}
	close(r.loopDone)
	stopReading()
	readers.Wait()
	r.closeInputs()

	r.finishOutputs(ctx, &drains, stopSending)
	err = cmp.Or(halted, context.Cause(life))
	fail(nil)
	committer.Wait()
	// What was delivered is noted even after a failure, so that it is not sent again.
	if trimErr := r.committer.flushNow(); err == nil {
		err = trimErr
	}
	r.Close()
	return err
}

// Close stops the actors. Run does so itself.
func (r *Runner) Close() {
	if !chans.Closed(r.done) {
		r.final = r.status()
		close(r.done)
		r.engine.Close()
	}
}

var errStopTimeout = errors.New("could not commit before stopping; what was not acknowledged will be read again")

// finishOutputs waits until the outputs have everything, or for a moment if the pipeline was told to stop.
func (r *Runner) finishOutputs(ctx context.Context, drains *sync.WaitGroup, abandon func()) {
	for _, d := range r.drains {
		close(d.last)
	}
	finished := make(chan struct{})
	go func() {
		drains.Wait()
		close(finished)
	}()
	stop := ctx.Done()
	var grace <-chan time.Time
	for {
		select {
		case <-finished:
			return
		case call := <-r.calls:
			call()
		case <-stop:
			for _, d := range r.drains {
				close(d.stopRetrying)
			}
			stop, grace = nil, time.After(stopGrace/2)
		case <-grace:
			abandon()
		}
	}
}
