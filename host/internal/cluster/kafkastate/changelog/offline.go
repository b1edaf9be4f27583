package changelog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/brume-edge/brume/host/internal/connector/kafka"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// This file serves `brume state`, which uses a changelog without being a host.

// Find is Inspect and Prepare for the changelog alone, which it does not create. Tasks stays 0 if there is none.
func (s *Client) Find(ctx context.Context) error {
	t, err := s.lookUp(ctx, s.Changelog.Topic)
	if s.Tasks = len(t.Leaders); s.Tasks == 0 {
		return err
	}
	return s.Prepare(ctx, nil)
}

// lookUp returns the zero topic if there is none of that name.
func (s *Client) lookUp(ctx context.Context, name string) (kafka.Topic, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*s.Timeout)
	defer cancel()
	var topics []kafka.Topic
	switch err := kafka.WhenReady(ctx, func() (err error) {
		topics, err = kafka.Describe(ctx, s.admin, []string{name}, false)
		return err
	}); {
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		return kafka.Topic{}, nil
	case err != nil:
		return kafka.Topic{}, s.Explain(err)
	}
	return topics[0], nil
}

// CheckStopped fails while the pipeline's group has members.
func (s *Client) CheckStopped(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 3*s.Timeout)
	defer cancel()
	var group kadm.DescribedGroup
	switch err := kafka.WhenReady(ctx, func() error {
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
	spans, err := s.spans(ctx, name, nil)
	for _, held := range spans {
		sum += held.End
	}
	return sum, err
}

// While a snapshot is read, compaction may remove an entry that has since been written again. So it also reads the
// newer entries, in up to maxPasses passes, until one has taken less than quickPass.
const (
	maxPasses = 8
	quickPass = time.Second
)

// Snapshot passes a task's changes to apply, up to the end of some transaction. The task's owner may be running.
func (s *Client) Snapshot(ctx context.Context, task int, apply func([]store.Change) error) error {
	from := int64(Start)
	for range maxPasses {
		began := time.Now()
		err := s.followTask(ctx, task, from, func(messages []record.Message, at Progress) (bool, error) {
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
