package runner

import (
	"slices"
	"sync"
	"time"

	"github.com/brume-edge/brume/host/internal/base/measure"
	"github.com/brume-edge/brume/host/internal/runtime/engine"
	"github.com/brume-edge/brume/host/internal/state/store"
)

const (
	// maxTimed bounds the steps that are timed until their records are delivered. Any more are merged into the last.
	maxTimed = 4096
	// MaxFailures and maxFailureText bound the list of recent failures.
	MaxFailures    = 50
	maxFailureText = 1024
)

func (r *Runner) stopwatch() time.Duration { return time.Since(r.started) }

// latency times an output's records from the read that led to them until they are delivered.
type latency struct {
	measure.Recorder
	whole *measure.Recorder

	mu    sync.Mutex
	last  uint64
	steps []timedStep
}

type timedStep struct {
	through uint64
	records int
	read    time.Duration
}

func (l *latency) added(through uint64, read time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	records := int(through - l.last)
	switch l.last = through; {
	case records == 0:
	case len(l.steps) < maxTimed:
		l.steps = append(l.steps, timedStep{through, records, read})
	default:
		merged := &l.steps[maxTimed-1]
		merged.through, merged.records = through, merged.records+records
	}
}

func (l *latency) delivered(through uint64, now time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for ; len(l.steps) > 0 && l.steps[0].through <= through; l.steps = l.steps[1:] {
		l.Add(now, now-l.steps[0].read, l.steps[0].records)
		l.whole.Add(now, now-l.steps[0].read, l.steps[0].records)
	}
}

// Latencies are those of the recent period. The lists follow the pipeline's.
type Latencies struct {
	Actors []engine.Latency
	// Outputs last from the read to the delivery, the commit included. Pipeline is over all of them.
	Outputs  []measure.Summary
	Pipeline measure.Summary
}

// Latencies may be called from any goroutine, and doesn't wait for the engine.
func (r *Runner) Latencies() Latencies {
	now := r.stopwatch()
	l := Latencies{Pipeline: r.whole.Summary(now)}
	for i := range r.cfg.Actors {
		l.Actors = append(l.Actors, r.engine.Latency(i))
	}
	for _, d := range r.drains {
		l.Outputs = append(l.Outputs, d.latency.Summary(now))
	}
	return l
}

// A Failure is a record that a node could not decode, process or deliver.
type Failure struct {
	At                       time.Time
	Node, Cause, Origin, Key string
	// Payload is the start of the original bytes.
	Payload string
}

type failures struct {
	mu     sync.Mutex
	recent []Failure
}

func (f *failures) add(letter *store.DeadLetter) {
	failure := Failure{
		At: time.Unix(0, letter.At), Node: letter.Node, Origin: letter.Origin, Key: string(letter.Key),
		Cause:   letter.Cause[:min(len(letter.Cause), maxFailureText)],
		Payload: string(letter.Payload[:min(len(letter.Payload), maxFailureText)]),
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.recent = append(f.recent[max(0, len(f.recent)+1-MaxFailures):], failure)
}

// Failures returns the recent ones, oldest first. It may be called from any goroutine.
func (r *Runner) Failures() []Failure {
	r.failures.mu.Lock()
	defer r.failures.mu.Unlock()
	return slices.Clone(r.failures.recent)
}
