package engine

import (
	"time"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// This file advances the clock of a key whose device is silent, at the pace of the wall clock. Each clock is indexed by
// the time of its next check, so a key costs nothing until then.

// A key with nothing open keeps its clock, to recognise late records, for ten times as long as it has reported, within
// these bounds. So a device is remembered through an outage, and an order number is soon forgotten.
const (
	clockLifeFactor            = 10
	minClockLife, maxClockLife = int64(time.Hour), int64(30 * 24 * time.Hour)
)

// These bound the wait for the next check of a key that has been silent long enough, but is blocked by the limit.
const minRetry, maxRetry = int64(100 * time.Millisecond), int64(time.Minute)

const (
	// minUptime is the time allowed after an outage for the records that devices sent during it to arrive.
	minUptime = int64(10 * time.Second)
	// minSaveEvery bounds how often a silence that outages interrupt is written to the store.
	minSaveEvery = int64(time.Minute)
)

// A silence measures how long keys have been silent, counting only the time in which all of an actor's inputs were up.
type silence struct {
	uptime
	now, idleAfter int64
	// limit is how far a silence may take a watermark.
	limit int64
}

// silence returns false unless all of the actor's inputs are connected and caught up.
func (a *actor) silence() (silence, bool) {
	q := silence{uptime{record.NoTime, record.EndOfTime, true}, a.step.now, a.keyIdleAfter, a.ancestors.outputHold()}
	for _, in := range a.upstream {
		if in.ended {
			continue
		}
		q.since, q.until = max(q.since, in.uptime.since), min(q.until, in.uptime.until)
		q.current = q.current && in.uptime.current
		// A key may pass the default watermark, or the device with the fastest clock would never get its last window.
		if in.spec.Watermark != pipeline.AutoWatermark || in.spec.IdleAfter == 0 {
			q.limit = min(q.limit, in.watermark())
		}
	}
	return q, q.current
}

// length returns how long a clock's device is known to have been silent.
func (q *silence) length(c *store.KeyClock) int64 {
	if c.Device == adopted && c.Silent == 0 { // When it was last heard is not known.
		return between(q.since, q.until)
	}
	return add(c.Silent, between(max(c.Heard, q.since), q.until))
}

// watermark returns the watermark that a clock has got to by silence, or NoTime if its device is not silent yet.
func (q *silence) watermark(c *store.KeyClock) int64 {
	length := q.length(c)
	if length < q.idleAfter || between(q.since, q.until) < min(q.idleAfter, minUptime) {
		return record.NoTime
	}
	return min(add(c.Reached, length), q.limit)
}

// count stores the silence so far in a clock.
func (q *silence) count(c *store.KeyClock) { c.Silent, c.Heard = q.length(c), max(c.Heard, q.until) }

// save periodically stores a silence that an outage has interrupted. Otherwise, on a link that never stays up for as
// long as a window, the window would never close. It returns how soon to call it again.
func (q *silence) save(c *store.KeyClock, awaited int64) int64 {
	if c.Silent == 0 && q.since <= c.Heard || q.length(c) >= silenceNeeded(c, awaited, q.idleAfter) {
		return record.EndOfTime
	}
	// The longer the link has lasted, the less likely it is to fail soon.
	every := max(between(q.since, q.until)/4, minSaveEvery)
	if between(max(c.Heard, q.since), q.until) >= every/2 {
		q.count(c)
	}
	return every
}

// check returns the watermark that a key's silence justifies, and schedules the next check. The watermark moves only as
// far as the key's first timer, so that few of the records that the device may have buffered are late.
func (q *silence) check(s *store.KeyState) int64 {
	c, awaited := &s.Clock, firstAwaitedIn(s)
	if awaited == record.EndOfTime {
		if c.Due = forgetAt(c); c.Due <= q.now {
			*c = store.KeyClock{}
		}
		return record.NoTime
	}
	if q.watermark(c) >= awaited {
		q.count(c)     // The clock's lifetime counts from now, however long the window was.
		return awaited // The check stays due, to see any timer that the actor sets in response.
	}
	wait := silenceNeeded(c, awaited, q.idleAfter) - q.length(c)
	if wait <= 0 {
		wait = min(max(-wait/4, minRetry), maxRetry)
	}
	c.Due = add(q.now, min(wait, q.save(c, awaited)))
	return record.NoTime
}

// scheduleCheck brings a clock's next check forward if the key's timers need that, and reports whether it did.
func (a *actor) scheduleCheck(s *store.KeyState) bool {
	c := &s.Clock
	due := forgetAt(c)
	if awaited := firstAwaitedIn(s); awaited != record.EndOfTime {
		due = add(c.Heard, silenceNeeded(c, awaited, a.keyIdleAfter)-c.Silent)
	}
	// An early check costs one read, while postponing it would cost two writes for each record.
	if c.Due != 0 && c.Due <= due {
		return false
	}
	c.Due = due
	return true
}

// firstAwaitedIn returns the event time of a key's first timer or its expiry, or EndOfTime.
func firstAwaitedIn(s *store.KeyState) int64 {
	times := timesOf(s)
	return min(times[record.EventClock], times[expiryClock])
}

// silenceNeeded returns the silence after which a clock reaches a time.
func silenceNeeded(c *store.KeyClock, t, idleAfter int64) int64 {
	return max(between(c.Reached, t), idleAfter)
}

// forgetAt returns the wall clock at which a key with nothing open loses its clock.
func forgetAt(c *store.KeyClock) int64 {
	reported := min(between(c.First, c.Reached), maxClockLife)
	return add(c.Heard, min(max(clockLifeFactor*reported, minClockLife), maxClockLife))
}
