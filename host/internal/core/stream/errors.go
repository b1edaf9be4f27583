package stream

import (
	"errors"
	"time"
)

// A Refusal says that an output can never deliver one record, such as one that
// is too large. Every record before it has been delivered, and none after it.
type Refusal struct {
	Seq   uint64
	Cause error
}

func (r *Refusal) Error() string { return r.Cause.Error() }
func (r *Refusal) Unwrap() error { return r.Cause }

type fatal struct{ error }

func (f fatal) Unwrap() error { return f.error }

// Fatal marks an error that trying again cannot cure.
func Fatal(err error) error { return fatal{err} }

// IsFatal reports whether err was marked by Fatal.
func IsFatal(err error) bool { return errors.As(err, new(fatal)) }

// MaxDelay bounds how long a receiver can make an output wait.
const MaxDelay = 10 * time.Minute

type delayed struct {
	error
	delay time.Duration
}

func (d delayed) Unwrap() error { return d.error }

// RetryAfter marks an output's error with how long its receiver has asked to be left alone.
func RetryAfter(err error, delay time.Duration) error { return delayed{err, min(delay, MaxDelay)} }

// Delay returns what RetryAfter has marked err with, or 0.
func Delay(err error) time.Duration {
	d, _ := errors.AsType[delayed](err)
	return d.delay
}
