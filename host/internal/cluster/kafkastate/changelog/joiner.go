package kafka

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/brume-edge/brume/host/internal/core/stream"
)

// relearnEvery is how often a joiner asks how many partitions its topics have.
const relearnEvery = time.Minute

// A joiner is a kafka output whose records go in the transactions of a task.
type joiner struct {
	// The Output delivers what has been declined, on a goroutine of its own, so twin builds the rest.
	stream.Output
	stager *output
	writer *Writer

	learntAt time.Time
	// decline says that the records have been tried, and their transaction aborted.
	decline bool
	turn    int
}

// Output takes two new instances of a kafka output. It returns a stream.Joiner if
// they reach the same brokers in the same way as the task does, and else the first.
func (w *Writer) Output(first, second stream.Output) stream.Output {
	out := first.(*output)
	if out.ledger == nil || !w.SameSeeds(&out.Cluster) || !w.sameLogin(&out.Cluster) ||
		w.codec != nil && *w.codec != out.codec {
		return out
	}
	w.codec = &out.codec
	return &joiner{Output: second, stager: out, writer: w}
}

// Join implements stream.Joiner. Whatever is wrong with a record or a topic, the Output deals with.
func (j *joiner) Join(resume stream.Resume, records []stream.Outgoing) bool {
	w, b := j.writer, j.stager.builder
	if j.decline || w.broken != nil {
		j.decline = false
		return false
	}
	if time.Since(j.learntAt) > relearnEvery || len(b.destinations) >= MaxDestinations/2 {
		b.reset(resume)
		j.learntAt = time.Now()
	}
	ctx, cancel := context.WithTimeout(w.life, j.stager.Timeout)
	defer cancel()
	built, err := b.build(ctx, records, math.MaxInt, j.learn)
	if err != nil || len(built) < len(records) {
		return false
	}
	j.stager.restampOld(ctx, w.producer.Client, built)
	j.turn++
	for i := range built {
		switch r := &built[i]; {
		case b.partition != nil:
		case !j.stager.byKey:
			r.Partition = int32((j.turn + i) % b.destinations[r.Topic].partitions)
		case r.Key == nil:
			r.Partition = int32(j.turn % b.destinations[r.Topic].partitions)
		default:
			r.Partition = int32(Murmur2.Partition(r.Key, b.destinations[r.Topic].partitions))
		}
	}
	w.staged, w.joined = append(w.staged, built), append(w.joined, j)
	return true
}

func (j *joiner) learn(ctx context.Context, to *destination) error {
	w := j.writer
	if _, known := w.sizes.Load(to.name); !known {
		if w.written == MaxDestinations {
			return errManyTopics
		}
		w.written++
		w.sizes.Store(to.name, j.stager.builder.maxSize)
	}
	topics, err := Describe(ctx, w.producer.Client, []string{to.name}, false)
	if err == nil {
		to.partitions = len(topics[0].Leaders)
	}
	return err
}

var errManyTopics = errors.New("the task's producer has as many topics as it may hold")
