package runner

import (
	"context"
	"errors"
	"time"
)

// A DrainDeadline bounds how long the outputs can hold up a stop. What is not delivered in time stays in the outbox.
// A stop without one gives them a few seconds.
type DrainDeadline struct {
	// From the stop, writes may start for LastWrite, and one that is under way is cancelled after Cancel.
	LastWrite, Cancel time.Duration
	// Close is how long each output then has to close.
	Close time.Duration
	// Reason is logged for each output that is left with records.
	Reason error
}

// FromNow returns the cause with which to cancel the context of Run, for a stop with this deadline.
func (d DrainDeadline) FromNow() error { return &timedStop{d, time.Now()} }

type timedStop struct {
	DrainDeadline
	at time.Time
}

func (*timedStop) Error() string { return context.Canceled.Error() }
func (*timedStop) Unwrap() error { return context.Canceled }

// timedStopOf is nil unless ctx was cancelled with a deadline.
func timedStopOf(ctx context.Context) *timedStop {
	stop, _ := errors.AsType[*timedStop](context.Cause(ctx))
	return stop
}
