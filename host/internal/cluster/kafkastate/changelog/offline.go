package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// This file serves those who use a changelog without being hosts.

// Find is Survey and Prepare for the changelog alone, which it does not make. Tasks stays 0 if there is none.
func (s *Client) Find(ctx context.Context) error {
	t, err := s.lookUp(ctx, s.Changelog.Topic)
	if s.Tasks = len(t.Leaders); s.Tasks == 0 {
		return err
	}
	return s.Prepare(ctx, nil)
}

// lookUp returns the zero topic if there is none of that name.
func (s *Client) lookUp(ctx context.Context, name string) (Topic, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*s.Timeout)
	defer cancel()
	var topics []Topic
	switch err := WhenReady(ctx, func() (err error) {
		topics, err = Describe(ctx, s.admin, []string{name}, false)
		return err
	}); {
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		return Topic{}, nil
	case err != nil:
		return Topic{}, s.Explain(err)
	}
	return topics[0], nil
}

// CheckStopped fails while the pipeline's group has members.
func (s *Client) CheckStopped(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 3*s.Timeout)
	defer cancel()
	var group kadm.DescribedGroup
	switch err := WhenReady(ctx, func() error {
		described, err := kadm.NewClient(s.admin).DescribeGroups(ctx, s.name)
		group = described[s.name]
		return cmp.Or(err, group.Err)
	}); {
	case err != nil && !errors.Is(err, kerr.GroupIDNotFound):
		return s.Explain(fmt.Errorf("looking at group %s: %w", s.name, err))
	case len(group.Members) > 0:
		return fmt.Errorf("the pipeline is running, as group %s is not empty; "+
			"stop every host first, and if one was killed, wait for its session_timeout", s.name)
	}
	return nil
}

// FenceAll ends the transactions that so many tasks have left open, which hide what was committed after them.
func (s *Client) FenceAll(ctx context.Context, tasks int) error {
	for task := range tasks {
		w := s.NewWriter(ctx, task)
		err := w.Fence(ctx)
		if w.Close(); err != nil {
			return err
		}
	}
	return nil
}

// Written adds up the offsets at which the changelog's partitions end.
func (s *Client) Written(ctx context.Context) (int64, error) {
	return s.written(ctx, s.Changelog.Topic)
}

func (s *Client) written(ctx context.Context, name string) (sum int64, err error) {
	spans, err := s.spans(ctx, name)
	for _, held := range spans {
		sum += held.End
	}
	return sum, err
}

// While a snapshot is read, compaction may take an entry that has been written again since. So it goes on to
// the later ones, in up to maxPasses passes, until one has taken less than quickPass.
const (
	maxPasses = 8
	quickPass = time.Second
)

// Snapshot passes a task's changes to apply, up to the end of one transaction, though its owner goes on.
func (s *Client) Snapshot(ctx context.Context, task int, apply func([]store.Change) error) error {
	from := int64(Start)
	for range maxPasses {
		began := time.Now()
		err := s.follow(ctx, s.partition(s.Changelog.Topic, task, s.Changelog.Partitions),
			from, func(messages []record.Message, at Progress) (bool, error) {
				from = at.Stable
				changes, err := decodeChanges(slices.DeleteFunc(messages, func(m record.Message) bool {
					return m.Origin.At >= at.Stable
				}))
				if err == nil {
					err = apply(changes)
				}
				return at.Next < at.Stable, err
			})
		if err != nil || time.Since(began) < quickPass {
			return err
		}
	}
	return nil
}
