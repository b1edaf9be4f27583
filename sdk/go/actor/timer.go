package actor

import (
	"slices"

	"github.com/brume-edge/brume/sdk/go/internal/abi"
)

// A Clock is the kind of time that a timer waits for.
type Clock uint8

// The clocks.
const (
	// EventClock timers fire when the watermark reaches them, so a replay gives the same results.
	EventClock Clock = iota
	// WallClock timers fire when the host's clock reaches them.
	WallClock
)

// A Timer calls OnTimer for one key, once. Timers are stored with the key's
// state and outlive restarts. A key has at most 1,024.
type Timer struct {
	Time Time
	// ID is for the actor to tell its timers apart. Timers of one time fire in its order.
	ID    uint32
	Clock Clock
}

const maxTimers = 1024

// SetTimer sets a timer for the current key. Setting one that is already set does nothing.
// An event timer at or before the watermark fires as soon as the handler returns.
func (c *Context) SetTimer(t Timer) {
	k := &c.keys[c.key]
	i, found := k.find(t)
	switch {
	case found:
		return
	case c.timerHandler == nil:
		panic("the actor sets a timer but has no method OnTimer(*actor.Context, actor.Timer) error")
	case t.Clock == EventClock && c.setup.wallClockOnly:
		panic("the actor sets an event timer, though its Setup calls WallClockOnly")
	case len(k.timers) >= maxTimers:
		panic("a key has more than 1024 timers; keep the times in a Map and set a timer for the first")
	}
	k.timers = slices.Insert(k.timers, i, pendingTimer{Timer: t})
	k.changed()
}

// CancelTimer cancels a timer of the current key, if it is set.
func (c *Context) CancelTimer(t Timer) {
	k := &c.keys[c.key]
	if i, found := k.find(t); found {
		k.take(i)
	}
}

// CancelTimers cancels all the timers of the current key.
func (c *Context) CancelTimers() {
	if k := &c.keys[c.key]; len(k.timers) > 0 {
		k.timers = k.timers[:0]
		k.changed()
	}
}

type pendingTimer struct {
	Timer
	given bool // it came with the batch
}

func (k *keyRun) load(timers []wireTimer) {
	for _, t := range timers {
		k.timers = append(k.timers, pendingTimer{Timer{t.time, t.id, Clock(t.clock)}, true})
	}
	if first := k.timers[0]; first.Clock == EventClock {
		k.due = first.Time
	}
}

// find returns t's place in the order of clock, time and id.
func (k *keyRun) find(t Timer) (int, bool) {
	low, high := 0, len(k.timers)
	for low < high {
		mid := (low + high) >> 1
		u := &k.timers[mid]
		if u.Clock < t.Clock || u.Clock == t.Clock && (u.Time < t.Time || u.Time == t.Time && u.ID < t.ID) {
			low = mid + 1
		} else {
			high = mid
		}
	}
	return low, low < len(k.timers) && k.timers[low].Timer == t
}

func (k *keyRun) take(i int) Timer {
	t := k.timers[i].Timer
	k.timers = append(k.timers[:i], k.timers[i+1:]...)
	k.changed()
	return t
}

func (k *keyRun) changed() {
	k.timersChanged, k.due = true, endOfTime
	if k.hasDue(endOfTime) {
		k.due = k.timers[0].Time
	}
}

func (k *keyRun) hasDue(watermark Time) bool {
	return len(k.timers) > 0 && k.timers[0].Clock == EventClock && k.timers[0].Time <= watermark
}

func (k *keyRun) appendTimers(dst []byte, key uint32) []byte {
	dst = le.AppendUint32(le.AppendUint32(append(dst, abi.EffectSetTimers), key), uint32(len(k.timers)))
	for _, t := range k.timers {
		dst = le.AppendUint32(le.AppendUint32(le.AppendUint64(dst, uint64(t.Time)), t.ID), uint32(t.Clock))
	}
	return dst
}

// fireGiven fires the due wall-clock timers that came with the batch. When the input ends, it fires all that came.
func (c *Context) fireGiven() {
	k := &c.keys[c.key]
	for i := 0; i < len(k.timers); i++ {
		if t := &k.timers[i]; t.given && (c.Ending() || t.Clock == WallClock && t.Time <= c.Now()) {
			c.fire(k.take(i))
			i = -1 // the handler may have changed any of them
		}
	}
}

// fireUpTo fires the event timers that a watermark has reached.
func (c *Context) fireUpTo(watermark Time) {
	for k := &c.keys[c.key]; k.hasDue(watermark); {
		c.fire(k.take(0))
	}
}

// fire handles a timer as a cause of its own.
func (c *Context) fire(t Timer) {
	c.cause, c.watermark = cause{effect: abi.EffectTimerCause, timer: t}, t.Time
	if t.Clock == WallClock {
		c.watermark = NoTime
	}
	c.onTimer(t)
	if !c.Ending() {
		c.fireOverdue()
	}
}

// fireOverdue fires the timers that a handler set at or before its watermark, under its cause.
func (c *Context) fireOverdue() {
	for k := &c.keys[c.key]; k.hasDue(c.watermark); {
		c.onTimer(k.take(0))
	}
}

func (c *Context) onTimer(t Timer) {
	// An earlier version of the actor may have left timers that this one has no use for.
	if c.timerHandler == nil {
		return
	}
	c.building = 0
	if err := c.timerHandler.OnTimer(c, t); err != nil {
		c.reject(err)
	}
}
