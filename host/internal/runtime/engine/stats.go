package engine

import (
	"slices"
	"time"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// NodeStats counts what an input or actor has done in this run.
type NodeStats struct {
	Name string
	// In and Out count records; Errors those for the errors port, and Late those for the port of that name.
	In, Out, Errors, Late int64
	// Repeats counts what dedupe dropped, Traps an actor's crashes, and Expired the keys that state_ttl cleared.
	Repeats, Traps, Expired int64
	// Counters has the actor's own counts, named by CounterNames.
	Counters     []int64
	CounterNames []string
	// Cut is the sum of the counters that count results which were cut short or missed at a limit.
	Cut int64
	// Watermark is record.NoTime if it has none yet, or one for each key.
	Watermark int64
	// Parallelism is an actor's number of instances, and Busy the time that they have spent in calls.
	Parallelism int
	Busy        time.Duration
	// Occupied is the time from the first call of each step to the end of its last.
	Occupied time.Duration
	// Pause is how long the last swap held up the pipeline.
	Pause time.Duration
	// Waiting says that the actor has timers or held records that a later watermark would release.
	Waiting bool
}

// Stats returns the counts of the inputs and of the actors, in the pipeline's order.
func (e *Engine) Stats() (inputs, actors []NodeStats) {
	for _, in := range e.inputs {
		stats := in.stats
		stats.Name, stats.Watermark = in.name, in.watermark()
		inputs = append(inputs, stats)
	}
	for _, a := range e.actors {
		stats := a.stats
		stats.Name, stats.Counters = a.name, slices.Clone(stats.Counters)
		stats.Watermark, stats.Parallelism, stats.Waiting = a.watermark, len(a.workers), a.waiting()
		if a.keyClocks() && !a.ended() {
			stats.Watermark = a.inputWatermark(nil)
		}
		actors = append(actors, stats)
	}
	return inputs, actors
}

func (a *actor) waiting() bool {
	if a.buffer == nil || a.hasTimers() {
		return a.hasTimers()
	}
	first, _ := a.buffer.first() // A failing store is reported by the next step.
	return first != record.EndOfTime
}
