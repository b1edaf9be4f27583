package engine

import (
	"cmp"
	"slices"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// This file serves actors that judge what did not come: it tells them of outages, and of keys that never reported.

// lossless reports whether an input has, after an outage, all that was sent during it, and with the times it was sent.
// A channel has, but its sender may have been the one that was cut off.
func (e *Engine) lossless(index int) bool {
	spec := e.cfg.Pipeline.Inputs[index]
	replayable := spec.Component.ReadsFiles() || e.cfg.Replayable != nil && e.cfg.Replayable(index)
	return replayable && !spec.Component.IsChannel() && (spec.Time != "" || spec.Component.Timing.Stamped)
}

// tellOfOutages fills in a call's Resumed and what goes with it.
func (a *actor) tellOfOutages(call *abi.Call) {
	if call.Resumed, call.HasResumed = record.NoTime, false; !a.desc.Outages {
		return
	}
	call.Idle = a.step.measuresSilence && !a.step.input.finished
	for _, in := range a.upstream {
		if !in.lossless {
			call.Resumed, call.HasResumed = max(call.Resumed, cmp.Or(in.uptime.since, a.step.now)), true
		}
	}
}

// An expectation is the progress, in this run, of the wait for an actor's expected keys.
type expectation struct {
	// start is the event time at which the records began, if started is set.
	start   int64
	started bool
	// listened is how long the inputs had been up, in all, at the wall clock checked.
	listened, checked int64
	done              bool
}

// startExpecting notes where event time starts, before the first item is handled. Files are judged by that time.
func (a *actor) startExpecting() error {
	x := &a.expectation
	if len(a.desc.Expect) == 0 || x.started || len(a.items) == 0 {
		return nil
	}
	first := &a.items[0]
	if x.start, x.started = first.Time, true; first.Watermark != record.NoTime {
		x.start = min(x.start, add(first.Watermark, a.maxDelay)) // Files need not begin with their earliest row.
	}
	if slices.ContainsFunc(a.upstream, func(in *input) bool { return !in.spec.Component.ReadsFiles() }) {
		return nil
	}
	return a.expectByEventTime()
}

func (a *actor) expectByEventTime() error {
	return a.remindOfExpected(record.EventClock, add(add(a.expectation.start, a.desc.ExpectWithin), 1))
}

// checkExpected judges live inputs by how long they have been listened to, since a key with no record has no clock.
func (a *actor) checkExpected() error {
	x, within := &a.expectation, a.desc.ExpectWithin
	switch {
	case len(a.desc.Expect) == 0 || x.done:
		return nil
	case a.ended() && x.started:
		return a.expectByEventTime()
	case !a.step.measuresSilence || a.finished():
		return nil
	}
	quiet, ok := a.silence()
	if !ok {
		return nil
	}
	x.listened, x.checked = x.listened+between(max(x.checked, quiet.since), quiet.until), max(x.checked, quiet.until)
	// The wait starts afresh after an outage, except on a link that never stays up for so long.
	if up := between(quiet.since, quiet.until); up < within && (up < minUptime || x.listened/2 < within) {
		return nil
	}
	if err := a.remindOfExpected(record.WallClock, a.step.now); err != nil {
		return err
	}
	return a.fireWallTimers()
}

// remindOfExpected sets a timer for each expected key that has neither values nor timers.
func (a *actor) remindOfExpected(clock record.TimerClock, at int64) error {
	a.expectation.done = true
	for _, key := range a.desc.Expect {
		e, err := a.table.get([]byte(key))
		if err != nil {
			return err
		}
		a.table.edit(e, func(s *store.KeyState) {
			if s.Bare() {
				s.Timers = append(s.Timers, record.Timer{Time: at, ID: abi.ExpectedTimer, Clock: clock})
			}
		})
	}
	return nil
}
