// Package actor is the Go SDK for Brume's actors. An actor is the logic for one
// record of one key; Brume keeps its state, fires its timers and delivers what it emits.
//
// Everything that must be remembered goes in a [State], [Map] or [List]. The
// actor's own fields are for what Setup found: Brume runs several instances
// side by side, and may replace one between any two records.
//
// The same source builds as a WebAssembly module and runs natively, as it does
// under package actortest.
package actor

// An Actor handles records, one at a time.
type Actor interface {
	// Setup reads the params and declares what the actor uses. It runs once for
	// each instance, and also with no params at all, to learn which there are.
	Setup(s *Setup) error
	// Receive handles one record. An error sends the record to the errors
	// port; what was emitted or stored before it stays done. A panic does the
	// same but undoes everything, and costs a new instance.
	Receive(ctx *Context, rec Record) error
}

// A TimerHandler is an actor that sets timers.
type TimerHandler interface {
	// OnTimer handles a timer that is due. An error goes to the errors port.
	OnTimer(ctx *Context, timer Timer) error
}

// An Upgrader is an actor that converts state from other versions. See [Setup.StateVersion].
type Upgrader interface {
	// Upgrade runs before anything else for a key whose state another version
	// wrote. It may change state and timers, but not emit. An error acts as a
	// panic does, and leaves the key as it was.
	Upgrade(ctx *Context, fromVersion int) error
}

// Register makes the program a module that runs the actor. Call it from an
// init function of package main, since a module's main function never runs.
// In a native build it does nothing.
func Register(newActor func() Actor) { register(newActor) }
