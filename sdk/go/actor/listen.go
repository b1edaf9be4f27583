package actor

import (
	"math"
	"time"
	"unsafe"

	"github.com/brume-edge/brume/sdk/go/internal/abi"
)

// This file is for actors that judge what did not come.

// ExpectedTimer is the id of the timers that Brume sets for [Setup.Expect].
const ExpectedTimer = math.MaxUint32

// MaxExpected bounds the keys of [Setup.Expect], and MaxKeySize the bytes of any key.
const MaxExpected, MaxKeySize = 10_000, 1024

// Expect names keys that should have a record within some time of the input's start. Each that has no [State] gets a
// timer with the id [ExpectedTimer]. For files that is an event timer, 1 ns past that time, which also fires for a key
// that has had records by then. For a live input it is a wall-clock timer, once Brume has listened for so long.
func (s *Setup) Expect(keys []string, within time.Duration) {
	s.expected, s.expectWithin = keys, within
}

// NeedOutages asks for [Context.Resumed].
func (s *Setup) NeedOutages() { s.outages = true }

// Resumed returns the wall clock since which Brume has heard all that was sent. Before that it was stopped or cut off,
// so a gap in event time may be no gap in the readings. It returns false for inputs that lose nothing in an outage.
func (c *Context) Resumed() (at Time, ok bool) {
	if c.header.flags&abi.FlagResumed == 0 {
		return NoTime, false
	}
	return Time(le.Uint64(c.message[unsafe.Sizeof(wireHeader{})+8:])), true
}

// Idle reports whether event time has moved on by a silence that Brume measured while it listened. Otherwise records
// have moved it, and it may have leapt over an outage. It goes with [Context.Resumed].
func (c *Context) Idle() bool { return c.header.flags&abi.FlagIdle != 0 }
