package runner

import (
	"cmp"
	"slices"
	"time"

	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/runtime/engine"
	"github.com/brume-edge/brume/host/internal/state/outbox"
)

// Status says what a pipeline has done in this run.
type Status struct {
	Elapsed time.Duration
	Inputs  []InputStatus
	Actors  []engine.NodeStats
	Outputs []OutputStatus
	// DeadLetters counts the failed records that no node read, and DroppedLetters the dead letters that had to go.
	DeadLetters, DroppedLetters int64
	// Letters counts the stored dead letters of each node that has any. It must not be changed.
	Letters map[string]outbox.Count
	// LetterBytes is the size of the dead letters, and MaxLetterBytes its limit.
	LetterBytes, MaxLetterBytes int64
	Commits, Replayed           int64
	Paused                      bool
	// Finite says that every input ends by itself.
	Finite bool
	// CommitError is the last error of a commit, while it lasts.
	CommitError string
}

// InputStatus describes an input.
type InputStatus struct {
	engine.NodeStats
	stream.Status
	// LastError is the last error, while it lasts.
	LastError string
	// Finished says that it has reached its end.
	Finished bool
}

// OutputStatus describes an output.
type OutputStatus struct {
	Name      string
	Sent      int64
	Connected bool
	LastError string
	outbox.Backlog
	MaxBacklog int64
	// Refused counts the records that the receiver would not take.
	Refused int64
}

// Status may be called from any goroutine. It waits for the batch that is running.
func (r *Runner) Status() Status {
	answer := make(chan Status, 1)
	select {
	case r.calls <- func() { answer <- r.status() }:
		return <-answer
	case <-r.done:
		return r.final
	}
}

func (r *Runner) status() Status {
	c := r.committer
	s := Status{
		Elapsed: time.Since(r.started), DeadLetters: r.deadLetters.total(), Commits: c.writes.Load(),
		Letters: *c.letters.counts.Load(), Replayed: r.replayed, Paused: r.paused, Finite: r.finite(),
		CommitError:    c.retrier.lastError(),
		DroppedLetters: c.letters.dropped.Load(), LetterBytes: c.letters.bytes.Load(), MaxLetterBytes: c.letters.limit,
	}
	inputs, actors := r.engine.Stats()
	for i, stats := range inputs {
		in := InputStatus{NodeStats: stats}
		if i < len(r.readers) {
			// An input that has connected again may wait long for the record that clears its last error.
			if in.Status = r.readers[i].input.Status(); !in.Connected || r.readers[i].backingOff.Load() {
				in.LastError = r.readers[i].retrier.lastError()
			}
			in.LastError, in.Finished = cmp.Or(in.Trouble, in.LastError), r.readers[i].ended
		}
		s.Inputs = append(s.Inputs, in)
	}
	s.Actors = actors
	for _, d := range r.drains {
		s.Outputs = append(s.Outputs, OutputStatus{
			d.queue.Output, d.sent.Load(), d.connected.Load(), d.retrier.lastError(), d.queue.Backlog(), d.queue.Limit,
			d.refused.Load(),
		})
	}
	return s
}

func (r *Runner) finite() bool {
	return !slices.ContainsFunc(r.readers, func(in *reader) bool { return !in.traits.Finite })
}
