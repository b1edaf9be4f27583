package kafka

import (
	"fmt"
	"log/slog"
	"slices"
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
	// Remedy ends the error for a topic that has gained some.
	Remedy string
}

// Narrow leaves only the subset's partition in each topic.
func (s *Subset) Narrow(topics []Topic) ([]Topic, error) {
	for i := range topics {
		t := &topics[i]
		switch want := s.Counts[t.Name]; {
		case len(t.Leaders) < want: // A topic never loses partitions, so this broker has not yet heard of them all.
			return nil, fmt.Errorf("topic %s has %d partitions and had %d: %w",
				t.Name, len(t.Leaders), want, kerr.LeaderNotAvailable)
		case len(t.Leaders) > want:
			return nil, stream.Fatal(fmt.Errorf("topic %s now has %d partitions, and had %d; %s",
				t.Name, len(t.Leaders), want, s.Remedy))
		}
		t.Leaders, t.first = t.Leaders[s.Partition:s.Partition+1], int32(s.Partition)
	}
	return topics, nil
}

// PartitionInput returns an input that reads one partition of a topic from its start.
func (c *Cluster) PartitionInput(topic string, subset Subset, log *slog.Logger) *Source {
	return &Source{
		Cluster: *c, Topics: []string{topic}, start: startEarliest, metadataAge: 5 * time.Minute,
		maxBatch: 2 * MaxOwnBatch, log: log, subset: &subset,
	}
}

// Only returns a new input with the same options, for those of its topics that have the subset's partition.
// It joins no group.
func (in *Source) Only(subset Subset, log *slog.Logger) *Source {
	topics := slices.DeleteFunc(slices.Clone(in.Topics), func(name string) bool {
		return subset.Counts[name] <= subset.Partition
	})
	return &Source{
		Cluster: in.Cluster, Topics: topics, Group: in.Group, Node: in.Node,
		start: in.start, startTime: in.startTime, acceptGaps: in.acceptGaps, maxBatch: in.maxBatch,
		metadataAge: min(in.metadataAge, recountEvery), log: log, subset: &subset,
	}
}

// StartAt takes the place of Start for a PartitionInput that is to begin at an offset.
func (in *Source) StartAt(offset int64) {
	in.position = Position{{Name: in.Topics[0], Cursors: []Cursor{{offset, NoEpoch}}}}
}

// Next returns the offset after the last delivery of a PartitionInput.
func (in *Source) Next() int64 { return in.position[0].Cursors[0].Offset }
