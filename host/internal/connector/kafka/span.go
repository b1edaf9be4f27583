package kafka

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Span is what a partition holds: offsets from Start to End. No open transaction begins before Stable.
type Span struct{ Start, Stable, End int64 }

// Kafka's isolation levels, and the times that stand for a partition's two ends.
const (
	readUncommitted, readCommitted = 0, 1
	atStart, atEnd                 = -2, -1
)

// ListSpans returns what each partition of t holds.
func ListSpans(ctx context.Context, client *kgo.Client, t Topic) ([]Span, error) {
	starts, err := listOffsets(ctx, client, t, atStart, readUncommitted)
	if err != nil {
		return nil, err
	}
	stables, err := listOffsets(ctx, client, t, atEnd, readCommitted)
	if err != nil {
		return nil, err
	}
	ends, err := listOffsets(ctx, client, t, atEnd, readUncommitted)
	if err != nil {
		return nil, err
	}
	spans := make([]Span, len(t.Leaders))
	for i := range spans {
		spans[i] = Span{starts[i], stables[i], ends[i]}
	}
	return spans, nil
}

// listOffsets returns each partition's first offset from a time on, or -1. It asks for no other partitions
// than those of t, so that a task does not wait for another's broker.
func listOffsets(ctx context.Context, client *kgo.Client, t Topic, millis int64, isolation int8) ([]int64, error) {
	asked := kmsg.ListOffsetsRequestTopic{Topic: t.Name}
	for i, l := range t.Leaders {
		p := kmsg.NewListOffsetsRequestTopicPartition()
		// The epoch keeps a deposed leader from giving its old end, which would look like a loss of records.
		p.Partition, p.Timestamp, p.CurrentLeaderEpoch = t.number(i), millis, l.epoch
		asked.Partitions = append(asked.Partitions, p)
	}
	req := kmsg.NewPtrListOffsetsRequest()
	req.IsolationLevel, req.Topics = isolation, []kmsg.ListOffsetsRequestTopic{asked}
	resp, err := req.RequestWith(ctx, client)
	if err != nil {
		return nil, fmt.Errorf("listing the offsets of %s: %w", t.Name, err)
	}
	var answers []kmsg.ListOffsetsResponseTopicPartition
	for _, answered := range resp.Topics {
		answers = append(answers, answered.Partitions...)
	}
	offsets := make([]int64, len(t.Leaders))
	for i := range offsets {
		err = kerr.LeaderNotAvailable
		if at := slices.IndexFunc(answers, func(p kmsg.ListOffsetsResponseTopicPartition) bool {
			return p.Partition == t.number(i)
		}); at >= 0 {
			offsets[i], err = answers[at].Offset, kerr.ErrorForCode(answers[at].ErrorCode)
		}
		if err != nil {
			return nil, fmt.Errorf("listing the offsets of %s partition %d: %w", t.Name, t.number(i), err)
		}
	}
	return offsets, nil
}
