package kafka

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// A record of the changelog is one change. Its key is this version and then the store's key; a removal is a tombstone.
const changelogVersion = 1

// Start stands for the offset of a partition's oldest record.
const Start = -1

// ErrNoSuchOffset says that a partition no longer leads on from an offset that it once had.
var ErrNoSuchOffset = errors.New("the partition does not hold that offset")

// Progress says how far a partition has been read.
type Progress struct {
	Next int64
	// When reading began, the partition's records ended at End, and those outside open transactions at Stable.
	Stable, End int64
}

// Follow passes a task's committed changes from an offset on to apply, which may keep them,
// until that has had enough. The first call has none.
func (s *Client) Follow(
	ctx context.Context, task int, from int64, apply func([]store.Change, Progress) (more bool, err error),
) error {
	in := s.partition(s.Changelog.Topic, task, s.Changelog.Partitions)
	return s.follow(ctx, in, from, func(messages []record.Message, at Progress) (bool, error) {
		changes, err := decodeChanges(messages)
		if err != nil {
			return false, err
		}
		return apply(changes, at)
	})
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

// follow reads an input of one partition, and closes it.
func (s *Client) follow(
	ctx context.Context, in *Source, from int64, visit func([]record.Message, Progress) (more bool, err error),
) error {
	defer in.Close(ctx)
	whole, err := s.measure(ctx, in)
	if err != nil {
		return s.Explain(err)
	}
	if from != Start {
		if from < whole.Start || from > whole.End {
			return ErrNoSuchOffset
		}
		in.position = Position{{Name: in.Topics[0], Cursors: []Cursor{{from, NoEpoch}}}}
	}
	for more := true; more; {
		d, err := in.Read(ctx)
		if err != nil {
			return err
		}
		more, err = visit(d.Messages, Progress{in.position[0].Cursors[0].Offset, whole.Stable, whole.End})
		if d.Release != nil {
			d.Release()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// measure returns what the one partition of an input holds.
func (s *Client) measure(ctx context.Context, in *Source) (whole Span, err error) {
	ctx, cancel := context.WithTimeout(ctx, 3*s.Timeout)
	defer cancel()
	err = WhenReady(ctx, func() error {
		topics, err := Describe(ctx, s.admin, in.Topics, false)
		if err == nil {
			topics, err = in.subset.narrow(topics)
		}
		if err != nil {
			return err
		}
		spans, err := listSpans(ctx, s.admin, topics[0])
		if err == nil {
			whole = spans[0]
		}
		return err
	})
	return whole, err
}
