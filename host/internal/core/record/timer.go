package record

import "cmp"

// TimerClock says which time a timer waits for.
type TimerClock uint32

// The clocks.
const (
	EventClock TimerClock = iota
	WallClock
)

// TimerOrigin is the Origin of what a timer has caused.
var TimerOrigin = Origin{At: -1}

// A Timer wakes an actor for one key.
type Timer struct {
	Time  int64
	ID    uint32
	Clock TimerClock
}

// Compare orders timers by clock, time and ID.
func (t Timer) Compare(u Timer) int {
	return cmp.Or(cmp.Compare(t.Clock, u.Clock), cmp.Compare(t.Time, u.Time), cmp.Compare(t.ID, u.ID))
}
