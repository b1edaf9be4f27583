package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Topic is what the cluster says of one now.
type Topic struct {
	Name string
	ID   [16]byte
	// Leaders has an element for each partition, from the one numbered first.
	Leaders []Leader
	first   int32
	// replicas is the fewest that a partition has, and brokers how many of the cluster's are up.
	replicas, brokers int
}

// number returns the number of the partition at an index of Leaders.
func (t Topic) number(i int) int32 { return t.first + int32(i) }

// A Leader is the broker that serves a partition, and the epoch of its leadership.
type Leader struct{ broker, epoch int32 }

func moved(cause error) error { return fmt.Errorf("%w: %w", errMoved, cause) }

// Describe asks a broker, never the client's cache. The topics come back in the order of names.
func Describe(ctx context.Context, client *kgo.Client, names []string, create bool) ([]Topic, error) {
	req := kmsg.NewPtrMetadataRequest()
	req.AllowAutoTopicCreation = create
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	resp, err := req.RequestWith(ctx, client)
	if err != nil {
		return nil, err
	}
	topics := make([]Topic, len(names))
	for i, name := range names {
		at := slices.IndexFunc(resp.Topics, func(t kmsg.MetadataResponseTopic) bool {
			return t.Topic != nil && *t.Topic == name
		})
		if at < 0 {
			return nil, fmt.Errorf("topic %s: %w", name, kerr.UnknownTopicOrPartition)
		}
		t := resp.Topics[at]
		if err := kerr.ErrorForCode(t.ErrorCode); err != nil {
			return nil, fmt.Errorf("topic %s: %w", name, err)
		}
		slices.SortFunc(t.Partitions, func(a, b kmsg.MetadataResponseTopicPartition) int {
			return cmp.Compare(a.Partition, b.Partition)
		})
		topics[i] = Topic{Name: name, ID: t.TopicID, replicas: math.MaxInt, brokers: len(resp.Brokers)}
		for _, p := range t.Partitions {
			topics[i].Leaders = append(topics[i].Leaders, Leader{p.Leader, p.LeaderEpoch})
			topics[i].replicas = min(topics[i].replicas, len(p.Replicas))
		}
	}
	return topics, nil
}

// Settings returns a topic's configuration.
func Settings(ctx context.Context, client *kgo.Client, topic string) (map[string]string, error) {
	described, err := kadm.NewClient(client).DescribeTopicConfigs(ctx, topic)
	configs, missing := described.On(topic, nil)
	if err = cmp.Or(err, missing, configs.Err); err != nil {
		return nil, fmt.Errorf("reading the settings of topic %s: %w", topic, err)
	}
	settings := map[string]string{}
	for _, c := range configs.Configs {
		settings[c.Key] = c.MaybeValue()
	}
	return settings, nil
}

// ParseSetting reads a number in a topic's settings.
func ParseSetting(text string, otherwise int64) int64 {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n
	}
	return otherwise
}

// EnsureTopic describes a topic, which it creates if it is missing.
func EnsureTopic(ctx context.Context, client *kgo.Client, name string, create func() error) (t Topic, err error) {
	err = WhenReady(ctx, func() error {
		topics, err := Describe(ctx, client, []string{name}, false)
		if err == nil {
			t = topics[0]
		}
		if !errors.Is(err, kerr.UnknownTopicOrPartition) {
			return err
		}
		if err := create(); err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
			return fmt.Errorf("creating the topic %s: %w", name, err)
		}
		return kerr.LeaderNotAvailable // so look again
	})
	return t, err
}

// describe returns what the input reads of its topics.
func (in *Source) describe(ctx context.Context) ([]Topic, error) {
	topics, err := Describe(ctx, in.kafka, in.Topics, false)
	if err != nil || in.subset == nil {
		return topics, err
	}
	return in.subset.Narrow(topics)
}

// watch returns errMoved when the topics are no longer as they were.
func (in *Source) watch(ctx context.Context, topics []Topic) error {
	for tick := time.Tick(in.metadataAge); ; {
		select {
		case <-tick:
		case <-ctx.Done():
			return ctx.Err()
		}
		now, err := in.describe(ctx)
		if err != nil {
			return err
		}
		if !slices.EqualFunc(topics, now, func(a, b Topic) bool {
			return a.ID == b.ID && slices.Equal(a.Leaders, b.Leaders)
		}) {
			return errMoved
		}
	}
}
