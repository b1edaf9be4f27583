package actor

import (
	"unsafe"

	"github.com/brume-edge/brume/sdk/go/internal/abi"
)

// A Context is an actor's link to Brume while it handles a record or a timer.
// State, timers and emits that go through it belong to the current key.
type Context struct {
	actor        Actor
	timerHandler TimerHandler
	imports      Imports
	setup        Setup

	// The call in progress.
	call      uint64
	message   []byte
	header    *wireHeader
	wireKeys  unsafe.Pointer
	keyStride uintptr
	keys      []keyRun
	reply     []byte

	// The handler in progress. It is filling in emitters[:building].
	key       uint32
	cause     cause
	watermark Time
	emitters  []*Emitter
	building  int

	// Reused memory.
	arena   arena
	encoder Encoder
	decoder Decoder
	entry   []byte
}

// Key returns the current key.
func (c *Context) Key() string {
	k := &c.keys[c.key]
	if !k.named {
		k.name, k.named = c.arena.string(c.bytes(c.wireKey(c.key).key)), true
	}
	return k.name
}

// Watermark returns how far event time has come: a record before it is late.
// In OnTimer it is the time of an event timer, unless that was already due when
// it was set, and NoTime for a wall-clock timer.
func (c *Context) Watermark() Time { return c.watermark }

// Now returns the wall clock. Unlike time.Now, it follows the clock of a test.
func (c *Context) Now() Time { return c.header.now }

// Ending reports whether timers are firing because the input has ended for
// good. Timers set from now on never fire, so OnTimer should emit all that it holds.
func (c *Context) Ending() bool { return c.header.flags&abi.FlagEnding != 0 }

// InputEnd returns the time of the input's latest record, of any key, once the input has ended for good. That is
// where event time ends. It is known a little before Ending, while earlier actors pass on what they held.
func (c *Context) InputEnd() (latest Time, ended bool) {
	if c.header.flags&abi.FlagInputEnd == 0 {
		return NoTime, false
	}
	return Time(le.Uint64(c.message[unsafe.Sizeof(wireHeader{}):])), true
}

// Unfold turns JSON text, as which objects and arrays arrive, into a table or
// list. It returns any other value as it is, and also JSON that is not valid.
func (c *Context) Unfold(v Value) Value {
	if v.kind == KindJSON {
		if unfolded, ok := c.parse(abi.ParseJSON, v.text); ok {
			return unfolded
		}
	}
	return v
}

func (c *Context) parse(as uint32, text string) (Value, bool) {
	encoded, ok := c.imports.Parse(as, bytesOf(text))
	if !ok {
		return Value{}, false
	}
	v, _ := cutValue(encoded)
	return v.keep(&c.arena), true
}

// A Level is the importance of a line in the log.
type Level uint8

// The levels.
const (
	LevelDebug Level = iota
	LevelInfo
	LevelWarn
	LevelError
)

// Log writes a line to Brume's log, which bounds their rate and length.
func (c *Context) Log(level Level, message string) {
	c.imports.Log(uint32(min(level, LevelError)), bytesOf(message))
}

// A Counter counts something for Brume's metrics, over all keys.
type Counter struct{ ordinal uint32 }

// Add adds n to the count.
func (k Counter) Add(ctx *Context, n int64) {
	if k.ordinal == 0 {
		panic("a Counter was not declared; assign it from Setup.Counter")
	}
	ctx.setup.counts[k.ordinal-1] += n
}
