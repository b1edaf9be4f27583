package engine

import (
	"time"

	"github.com/brume-edge/brume/host/internal/base/measure"
)

// Latency summarises how long recent records spent in each stage of an actor. A timer counts as a record, from the step
// that made it due.
type Latency struct {
	// Splitter lasts from when a record was ready until its call began, Instance for the
	// call, and Merger until the results were in order. Operator is all three.
	Splitter, Instance, Merger, Operator measure.Summary
}

type timing struct {
	splitter, instance, merger, operator measure.Recorder
	// calls holds the calls of the current step.
	calls []span
}

type span struct {
	start, end time.Duration
	records    int
}

// elapsed reads the stopwatch, or is 0 if nothing is measured.
func (e *Engine) elapsed() time.Duration {
	if e.cfg.Stopwatch == nil {
		return 0
	}
	return e.cfg.Stopwatch()
}

// called notes a worker's last call.
func (a *actor) called(s span) {
	if a.engine.cfg.Stopwatch != nil {
		a.timing.calls = append(a.timing.calls, s)
		a.stats.Busy += s.end - s.start
	}
}

// measure records the latencies of the actor's calls in this step.
func (a *actor) measure() {
	t := &a.timing
	if len(t.calls) == 0 {
		a.doneAt = a.step.ready
		return
	}
	ready := a.step.ready
	for _, from := range a.from.edges {
		if from.port.len() > 0 {
			ready = max(ready, from.node.doneAt)
		}
	}
	now := a.engine.elapsed()
	first, last := now, time.Duration(0)
	for _, call := range t.calls {
		first, last = min(first, call.start), max(last, call.end)
		t.splitter.Add(now, call.start-ready, call.records)
		t.instance.Add(now, call.end-call.start, call.records)
		t.merger.Add(now, now-call.end, call.records)
		t.operator.Add(now, now-ready, call.records)
	}
	a.stats.Occupied += last - first
	a.doneAt, t.calls = now, emptied(t.calls)
}

// Latency may be called from any goroutine. It is zero unless Config.Stopwatch is set.
func (e *Engine) Latency(actor int) Latency {
	t, now := &e.actors[actor].timing, e.elapsed()
	return Latency{t.splitter.Summary(now), t.instance.Summary(now), t.merger.Summary(now), t.operator.Summary(now)}
}
