// Package abi is the host's side of the contract with actors that sdk/abi.md sets out.
package abi

import (
	"errors"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// Version is the newest version of the ABI that this host speaks.
const Version = 1

// Bounds on what an actor may do.
const (
	MaxReply       = 64 << 20 // bytes in one reply, and in one call's rendered records
	MaxValue       = 16 << 20 // bytes in one keyed value or collection entry
	MaxEntryKey    = 1024     // bytes in the key of a collection entry
	MaxTimers      = 1024     // timers of one key
	MaxDepth       = 256      // nesting of a value
	MaxDeclared    = 1024     // fields, and names of any other one kind
	MaxDeclaredLen = 255      // bytes in a declared name
	MaxExpected    = 10_000   // keys in Description.Expect
)

// ExpectedTimer is the id of the timer that the host sets for a key in Description.Expect.
const ExpectedTimer = 1<<32 - 1

// An Actor is an actor with its params, ready to run: a module, a linked actor or a mapping.
type Actor interface {
	Description() *Description
	NewInstance() (Instance, error)
	// Close releases what the actor holds apart from the instances that it has handed out.
	Close()
}

// An Instance runs an actor's calls, one at a time. It holds nothing that must outlive a call.
type Instance interface {
	// Process resets effects and fills it in. The caller owns the bytes in it. After an error, which is a *Trap if the
	// actor is to blame, ignore the effects and close the instance.
	Process(call *Call, effects *Effects) error
	Close()
}

// A Trap is a call that the actor did not finish cleanly.
type Trap struct {
	Cause error
	// Suspect is the index of the record that the actor was working on, or -1.
	Suspect int
}

func (t *Trap) Error() string { return t.Cause.Error() }
func (t *Trap) Unwrap() error { return t.Cause }

// ErrTimeout is in the chain of a Trap's cause when the call ran out of time.
var ErrTimeout = errors.New("the call timed out")

// ErrOverBudget is no trap. The call may be made again in smaller parts, or with no budget.
var ErrOverBudget = errors.New("the call has passed its budget")

// A Call is a batch of records with the state of their keys.
type Call struct {
	Now int64
	// Ending marks the last call for these keys, in which every timer fires. It has no records.
	Ending bool
	// InputEnded is set in every call once the inputs have ended for good. InputEnd is their latest record's time.
	InputEnded bool
	InputEnd   int64
	// Resumed is the wall clock at the end of the last outage, if HasResumed says that one may have lost records.
	// Idle then says that event time has moved with a silence, which leaves outages out, and not with records.
	Resumed          int64
	HasResumed, Idle bool

	// Partial says that the one key starts with no state, and that what the call makes will be merged. No timer fires.
	Partial bool
	// Parts, if there are any, are partial states for the actor to merge into the one key. There are then no records.
	// The Watermark of each is that of its first record.
	Parts []Key

	Keys    []Key
	Records []Record
	// Budget, if not 0, is less than MaxReply and takes its place. A call that passes it fails with ErrOverBudget.
	Budget int
	// Collections serves the actor's reads and writes during the call.
	Collections Collections
	// Memory is where the bytes of emits may go. The caller can reset it once it is done with those of all its calls.
	Memory record.Arena
}

// A Key is one key's state at the start of a call.
type Key struct {
	Key []byte
	// Values has one encoded value for each of Description.Values; empty if unset.
	Values [][]byte
	// Timers are sorted by Timer.Compare.
	Timers []record.Timer
	// Watermark is the key's watermark at the end of the call.
	Watermark int64
	// Version is the state version that wrote the key's state.
	Version uint32
}

// A Record is a record as one actor gets it.
type Record struct {
	*record.Record
	// KeyIndex is its key's index in Call.Keys, and Source its port's index in the actor's from.
	KeyIndex, Source uint32
	// Watermark is the actor's watermark when the record arrived, which a merge may hold back.
	Watermark int64
	// Fields has one value for each of Description.Fields.
	Fields []record.Value
}

// A Collection names one ordered map: indexes in Call.Keys and Description.Collections.
type Collection struct{ Key, Index uint32 }

// Collections holds the keyed maps that are too big to pass with each call. It copies what it keeps, and what it
// returns is valid until its next use. An error ends the call.
type Collections interface {
	Get(c Collection, entry []byte) (value []byte, ok bool, err error)
	Put(c Collection, entry, value []byte) error
	Delete(c Collection, entry []byte) error
	// Scan returns the first entry at or after from, or with reverse the last one
	// before it. With reverse, an empty from stands for the end.
	Scan(c Collection, from []byte, reverse bool) (entry, value []byte, ok bool, err error)
}

// Effects is what a call did. Every index in it is in range.
type Effects struct {
	// Emits are in the order in which the actor made them.
	Emits  []Emit
	Values []SetValue
	Timers []SetTimers
	Counts []Count
}

// Reset empties the effects and keeps their lists' memory.
func (e *Effects) Reset() {
	e.Emits, e.Values, e.Timers, e.Counts = e.Emits[:0], e.Values[:0], e.Timers[:0], e.Counts[:0]
}

// A Cause is the record or timer that an actor was handling.
type Cause struct {
	// Record is an index in Call.Records, or -1 for a timer.
	Record int
	// Key, Clock and Time identify a timer.
	Key   uint32
	Clock record.TimerClock
	Time  int64
}

// An Emit is a record that the actor sent, or its rejection of the cause.
type Emit struct {
	Cause Cause
	// Rejection, if not empty, sends the cause to the errors port; the other fields are then unused.
	Rejection string
	// Port is 0 for the main port, else 1 + an index in Description.Ports.
	Port int
	// Forward keeps the payload of the causing record. Otherwise a nil Payload is a tombstone.
	Forward bool
	Payload []byte
	// Key is nil, and Time is record.NoTime, to keep those of the cause.
	Key  []byte
	Time int64
	// Meta is added to the cause's metadata in place of items with the same names,
	// or with ReplaceMeta in place of all of it.
	Meta        record.Meta
	ReplaceMeta bool
}

// SetValue stores an encoded keyed value. An empty one clears it. Unlike the other
// bytes in Effects, it is valid only until the next call.
type SetValue struct {
	Key, Index uint32
	Value      []byte
}

// SetTimers replaces all of a key's timers. They are sorted and distinct.
type SetTimers struct {
	Key    uint32
	Timers []record.Timer
}

// Count adds to one of Description.Counters.
type Count struct {
	Index uint32
	N     int64
}
