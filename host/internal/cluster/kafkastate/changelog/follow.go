package changelog

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/connector/kafka"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// A record of the changelog is one change. Its key is this version and then the store's key; a removal is a tombstone.
const changelogVersion = 1

// Start stands for the offset of a partition's oldest record.
const Start = -1

// ErrNoSuchOffset says that a partition no longer has an offset that was read from it before.
var ErrNoSuchOffset = errors.New("the partition does not hold that offset")

// Progress says how far a partition has been read.
type Progress struct {
	Next int64
	// When reading began, the partition's records ended at End, and those outside open transactions at Stable.
	Stable, End int64
}

// Follow passes a task's committed changes from an offset on to apply, which may keep them, for as long as it returns
// more. The first call has no changes.
func (s *Client) Follow(
	ctx context.Context, task int, from int64, apply func([]store.Change, Progress) (more bool, err error),
) error {
	return s.followTask(ctx, task, from, func(messages []record.Message, at Progress) (bool, error) {
		changes, err := decodeChanges(messages)
		if err != nil {
			return false, err
		}
		return apply(changes, at)
	})
}

func (s *Client) followTask(ctx context.Context, task int, from int64, visit visitor) error {
	return s.follow(ctx, s.Changelog.Topic, task, s.Changelog.Partitions, from, visit)
}

func decodeChanges(messages []record.Message) ([]store.Change, error) {
	changes := make([]store.Change, len(messages))
	for i, m := range messages {
		key, err := wire.Body(m.Meta[0].Value, changelogVersion)
		if err == nil && (len(key) == 0 || m.Payload != nil && len(m.Payload) == 0) {
			err = wire.ErrMalformed
		}
		if err != nil {
			return nil, stream.Fatal(fmt.Errorf("%s: %w; only Brume may write to this topic", m.Origin, err))
		}
		changes[i] = store.Change{Key: bytes.Clone(key), Value: bytes.Clone(m.Payload)}
	}
	return changes, nil
}

// subset is one partition of a topic that has count of them.
func subset(topic string, number, count int) kafka.Subset {
	return kafka.Subset{Partition: number, Counts: map[string]int{topic: count}, Remedy: RecountRemedy}
}

type visitor func([]record.Message, Progress) (more bool, err error)

// follow reads one partition of a topic that has count of them, for as long as visit wants more.
func (s *Client) follow(ctx context.Context, topic string, number, count int, from int64, visit visitor) error {
	only := subset(topic, number, count)
	spans, err := s.spans(ctx, topic, &only)
	if err != nil {
		return err
	}
	whole, in := spans[0], s.PartitionInput(topic, only, s.log)
	defer in.Close(ctx)
	if from != Start {
		if from < whole.Start || from > whole.End {
			return ErrNoSuchOffset
		}
		in.StartAt(from)
	}
	for more := true; more; {
		d, err := in.Read(ctx)
		if err != nil {
			return err
		}
		more, err = visit(d.Messages, Progress{in.Next(), whole.Stable, whole.End})
		if d.Release != nil {
			d.Release()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// spans returns what each partition of a topic holds, or only that of a subset.
func (s *Client) spans(ctx context.Context, name string, only *kafka.Subset) (spans []kafka.Span, err error) {
	ctx, cancel := context.WithTimeout(ctx, 3*s.Timeout)
	defer cancel()
	err = kafka.WhenReady(ctx, func() error {
		topics, err := kafka.Describe(ctx, s.admin, []string{name}, false)
		if err == nil && only != nil {
			topics, err = only.Narrow(topics)
		}
		if err == nil {
			spans, err = kafka.ListSpans(ctx, s.admin, topics[0])
		}
		return err
	})
	return spans, s.Explain(err)
}
