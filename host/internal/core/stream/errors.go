package stream

import "errors"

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
