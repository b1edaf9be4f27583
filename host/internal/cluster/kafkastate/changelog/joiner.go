package changelog

import (
	"errors"

	"github.com/brume-edge/brume/host/internal/connector/kafka"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// A joiner is a kafka output whose records go in the transactions of a task.
type joiner struct {
	// The Output delivers the records that Join declines, on a goroutine of its own.
	stream.Output
	stager *kafka.Stager
	writer *Writer
	// decline says that the records have been tried, and their transaction aborted.
	decline bool
}

// Output takes two new instances of a kafka output. It returns a stream.Joiner if
// they reach the same brokers in the same way as the task does, and else the first.
func (w *Writer) Output(first, second stream.Output) stream.Output {
	stager := w.NewStager(second)
	if stager == nil || w.codec != nil && *w.codec != stager.Codec {
		return first
	}
	w.codec = &stager.Codec
	return &joiner{Output: first, stager: stager, writer: w}
}

// Join implements stream.Joiner. It declines records that have anything wrong with them, for the Output to handle.
func (j *joiner) Join(resume stream.Resume, records []stream.Outgoing) bool {
	w := j.writer
	if j.decline || w.broken != nil {
		j.decline = false
		return false
	}
	built, ok := j.stager.Stage(w.life, w.producer, resume, records, j.admit)
	if ok {
		w.staged, w.joined = append(w.staged, built), append(w.joined, j)
	}
	return ok
}

// admit tells the task's producer how large a topic's batches may be.
func (j *joiner) admit(topic string) error {
	w := j.writer
	if _, known := w.sizes.Load(topic); !known {
		if w.written == kafka.MaxDestinations {
			return errManyTopics
		}
		w.written++
		w.sizes.Store(topic, j.stager.MaxBatch)
	}
	return nil
}

var errManyTopics = errors.New("the task's producer has as many topics as it may hold")
