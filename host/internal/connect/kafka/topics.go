package kafka

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A topic is what the cluster says of one now.
type topic struct {
	name string
	id   [16]byte
	// leaders has an element for each partition.
	leaders []leader
}

type leader struct{ broker, epoch int32 }

func moved(cause error) error { return fmt.Errorf("%w: %w", errMoved, cause) }

// describe asks a broker, never the client's cache. The topics come back in the order of names.
func describe(ctx context.Context, client *kgo.Client, names []string, create bool) ([]topic, error) {
	req := kmsg.NewPtrMetadataRequest()
	req.AllowAutoTopicCreation = create
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	resp, err := req.RequestWith(ctx, client)
	if err != nil {
		return nil, err
	}
	topics := make([]topic, len(names))
	for i, name := range names {
		at := slices.IndexFunc(resp.Topics, func(t kmsg.MetadataResponseTopic) bool { return t.Topic != nil && *t.Topic == name })
		if at < 0 {
			return nil, fmt.Errorf("topic %s: %w", name, kerr.UnknownTopicOrPartition)
		}
		t := resp.Topics[at]
		if err := kerr.ErrorForCode(t.ErrorCode); err != nil {
			return nil, fmt.Errorf("topic %s: %w", name, err)
		}
		slices.SortFunc(t.Partitions, func(a, b kmsg.MetadataResponseTopicPartition) int { return cmp.Compare(a.Partition, b.Partition) })
		topics[i] = topic{name: name, id: t.TopicID}
		for _, p := range t.Partitions {
			topics[i].leaders = append(topics[i].leaders, leader{p.Leader, p.LeaderEpoch})
		}
	}
	return topics, nil
}

// watch returns errMoved when the topics are no longer as they were.
func watch(ctx context.Context, client *kgo.Client, topics []topic, every time.Duration) error {
	var names []string
	for _, t := range topics {
		names = append(names, t.name)
	}
	for tick := time.Tick(every); ; {
		select {
		case <-tick:
		case <-ctx.Done():
			return ctx.Err()
		}
		now, err := describe(ctx, client, names, false)
		if err != nil {
			return err
		}
		if !slices.EqualFunc(topics, now, func(a, b topic) bool { return a.id == b.id && slices.Equal(a.leaders, b.leaders) }) {
			return errMoved
		}
	}
}
