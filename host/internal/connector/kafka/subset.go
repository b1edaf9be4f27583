package kafka

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/brume-edge/brume/host/internal/core/stream"
)

// recountEvery bounds how long a task may miss that a topic has gained partitions, and so that keys have moved.
const recountEvery = 5 * time.Second

// A Subset is one partition of each of an input's topics.
type Subset struct {
	Partition int
	// Counts has the number of partitions that each topic must keep.
	Counts map[string]int
}

func (s *Subset) narrow(topics []Topic) ([]Topic, error) {
	for i := range topics {
		t := &topics[i]
		switch want := s.Counts[t.Name]; {
		case len(t.Leaders) < want: // A topic never loses partitions, so this broker has not yet heard of them all.
			return nil, fmt.Errorf("topic %s has %d partitions and had %d: %w",
				t.Name, len(t.Leaders), want, kerr.LeaderNotAvailable)
		case len(t.Leaders) > want:
			return nil, stream.Fatal(fmt.Errorf("topic %s now has %d partitions, and had %d; %s",
				t.Name, len(t.Leaders), want, RecountRemedy))
		}
		t.Leaders, t.first = t.Leaders[s.Partition:s.Partition+1], int32(s.Partition)
	}
	return topics, nil
}

// partition returns an input for one partition of one of the pipeline's own topics.
func (s *Client) partition(name string, number, count int) *Source {
	return &Source{
		Cluster: s.Cluster, Topics: []string{name}, start: startEarliest, metadataAge: 5 * time.Minute,
		maxBatch: 2 * MaxOwnBatch, log: s.log,
		subset: &Subset{number, map[string]int{name: count}},
	}
}

// A taskInput is a task's share of one of the pipeline's inputs.
type taskInput struct {
	*Source
	habits *detector
	// unsampled counts the records whose keys are yet to be shown to habits.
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
		err = in.habits.observe(topic, key, in.subset.Partition, in.subset.Counts[topic])
	}
	return d, err
}

func (in *taskInput) Status() stream.Status {
	if len(in.Topics) == 0 {
		return stream.Status{Connected: true}
	}
	return in.Source.Status()
}
