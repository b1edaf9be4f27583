package stream

// A Limiter is an Output that is slow on purpose. It is given few records at a time, so that the outbox hears of its
// progress.
type Limiter interface {
	Output
	// MaxRecords returns the most that one Write should be given, or 0 for no limit.
	MaxRecords() int
}
