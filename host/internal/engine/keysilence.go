package engine

import (
	"time"

	"github.com/brume-edge/brume/host/internal/abi"
	"github.com/brume-edge/brume/host/internal/pipeline"
	"github.com/brume-edge/brume/host/internal/record"
	"github.com/brume-edge/brume/host/internal/store"
)

// This file moves on the clock of a key whose device has fallen silent, at the pace of the wall clock.
// Each clock is filed under the time when its silence next matters, so a key costs nothing until then.

// A key with nothing open keeps its clock, to tell what is late, for ten times as long as it has reported,
// within these bounds. So a device is remembered through an outage, and an order's number is soon forgotten.
const (
	clockLifeFactor            = 10
	minClockLife, maxClockLife = int64(time.Hour), int64(30 * 24 * time.Hour)
)

// A key that only another's watermark holds up is looked at again within these bounds, more seldom as that goes on.
const minRetry, maxRetry = int64(100 * time.Millisecond), int64(time.Minute)

// A silence is what an actor's inputs know of it at one moment.
type silence struct {
	listening
	now, idleAfter int64
	// limit is how far a silence may take a watermark.
	limit int64
}

// silence is false unless all of the actor's inputs are connected and caught up.
func (a *actor) silence() (silence, bool) {
	q := silence{listening{record.NoTime, record.EndOfTime, true}, a.step.now, a.keyIdleAfter, a.ancestors.holding()}
	for _, in := range a.upstream {
		if in.ended {
			continue
		}
		q.since, q.until = max(q.since, in.listening.since), min(q.until, in.listening.until)
		q.current = q.current && in.listening.current
		// Otherwise the input's watermark would stand still, for this key, if its device has the fastest clock.
		if in.spec.Watermark != pipeline.AutoWatermark || in.spec.IdleAfter == 0 {
			q.limit = min(q.limit, in.watermark())
		}
	}
	return q, q.current
}

// length returns how long a clock's device is known to have been silent.
func (q *silence) length(c *store.KeyClock) int64 {
	if c.Device == adopted {
		return between(q.since, q.until)
	}
	return between(max(c.Heard, q.since), q.until)
}

// reach returns the watermark that a clock has got to by silence, or NoTime if its device is not silent yet.
func (q *silence) reach(c *store.KeyClock) int64 {
	if length := q.length(c); length >= q.idleAfter {
		return min(add(c.Reached, length), q.limit)
	}
	return record.NoTime
}

// look returns the watermark that a key's silence calls for, and files its clock for the next look. The watermark
// moves only if something waits for it, so that what the device has buffered meanwhile is late as seldom as can be.
func (q *silence) look(s *store.KeyState) int64 {
	c, awaited := &s.Clock, firstAwaitedIn(s)
	if awaited == record.EndOfTime {
		if c.Due = forgetAt(c); c.Due <= q.now {
			*c = store.KeyClock{}
		}
		return record.NoTime
	}
	if reached := q.reach(c); reached >= awaited {
		return reached // It stays due, so the next look sees what this has led to.
	}
	wait := silenceNeeded(c, awaited, q.idleAfter) - q.length(c)
	if wait <= 0 {
		wait = min(max(-wait/4, minRetry), maxRetry)
	}
	c.Due = add(q.now, wait)
	return record.NoTime
}

// fileClock sees to it that a key's clock is looked at in time for what the key now waits for.
// It reports whether the state has changed.
func (a *actor) fileClock(s *store.KeyState) bool {
	c := &s.Clock
	due := forgetAt(c)
	if awaited := firstAwaitedIn(s); awaited != record.EndOfTime {
		due = add(c.Heard, silenceNeeded(c, awaited, a.keyIdleAfter))
	}
	// A look that comes too soon costs one read, and moving it on would cost two writes for each record.
	if c.Due != 0 && c.Due <= due {
		return false
	}
	c.Due = due
	return true
}

func firstAwaitedIn(s *store.KeyState) int64 {
	times := timesOf(s)
	return min(times[abi.EventClock], times[expiryClock])
}

// silenceNeeded returns the silence after which a clock reaches a time.
func silenceNeeded(c *store.KeyClock, t, idleAfter int64) int64 {
	return max(between(c.Reached, t), idleAfter)
}

func forgetAt(c *store.KeyClock) int64 {
	reported := min(between(c.First, c.Reached), maxClockLife)
	return add(c.Heard, min(max(clockLifeFactor*reported, minClockLife), maxClockLife))
}
