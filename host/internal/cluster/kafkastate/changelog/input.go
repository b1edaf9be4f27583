package changelog

import (
	"context"
	"io"
	"log/slog"

	"github.com/brume-edge/brume/host/internal/connector/kafka"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// Input returns the task's partition of a kafka input.
func (w *Writer) Input(whole stream.Input, log *slog.Logger) stream.Input {
	in := whole.(*kafka.Source).Only(kafka.Subset{Partition: w.task, Counts: w.Partitions, Remedy: RecountRemedy}, log)
	w.inputs[string(store.Positions.Of(in.Node))] = in
	return &taskInput{Source: in, writer: w, unsampled: sampled}
}

// A taskInput is a task's partition of one of the pipeline's inputs.
type taskInput struct {
	*kafka.Source
	writer *Writer
	// unsampled counts the records whose keys are yet to be shown to the detector.
	unsampled int
}

// sampled is how many records of a partition are looked at, each time that its task starts.
const sampled = 1024

func (in *taskInput) Read(ctx context.Context) (stream.Delivery, error) {
	if len(in.Topics) == 0 { // Its topics have fewer partitions than others.
		return stream.Delivery{}, io.EOF
	}
	d, err := in.Source.Read(ctx)
	for i := 0; i < len(d.Messages) && in.unsampled > 0 && err == nil; i++ {
		meta := d.Messages[i].Meta
		key, topic := meta[0].Value, string(meta[1].Value)
		in.unsampled--
		err = in.writer.observe(topic, key, in.writer.task, in.writer.Partitions[topic])
	}
	return d, err
}

func (in *taskInput) Status() stream.Status {
	if len(in.Topics) == 0 {
		return stream.Status{Connected: true}
	}
	return in.Source.Status()
}
