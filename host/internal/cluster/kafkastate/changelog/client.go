package kafka

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/brume-edge/brume/host/internal/core/stream"
)

// Client is the Kafka in which the hosts of one pipeline keep its state. Task n of the pipeline
// reads partition n of every topic, and has partition n of the changelog.
type Client struct {
	Cluster
	// name is that of the group, and the start of the topics' and transactional IDs.
	name  string
	admin *kgo.Client
	log   *slog.Logger
	detector

	// Survey sets Partitions, the count of each input topic, and Tasks, the largest of them.
	Partitions map[string]int
	Tasks      int
	// Prepare sets Changelog, and limits, the largest batch that each of the pipeline's own topics takes.
	Changelog Changelog
	limits    map[string]int
}

// A Changelog describes the topic that holds the state.
type Changelog struct {
	Topic string
	// ID tells it from an earlier topic of the same name. Before Kafka 2.8 topics have none, so each run makes one up.
	ID         [16]byte
	Partitions int
	// Removals is how long it remembers that an entry was removed.
	Removals time.Duration
}

// Topics returns those that a kafka input reads. It is nil for any other input.
func Topics(in stream.Input) []string {
	if own, ok := in.(*Source); ok {
		return own.Topics
	}
	return nil
}

// SameBrokers reports whether two kafka inputs name the same seed brokers.
func SameBrokers(a, b stream.Input) bool { return a.(*Source).SameSeeds(&b.(*Source).Cluster) }

func (c *Cluster) SameSeeds(other *Cluster) bool {
	return slices.Equal(slices.Sorted(slices.Values(c.seeds)), slices.Sorted(slices.Values(other.seeds)))
}

func (c *Cluster) sameLogin(other *Cluster) bool {
	sameCert := func(a, b tls.Certificate) bool { return slices.EqualFunc(a.Certificate, b.Certificate, bytes.Equal) }
	if c.tls == nil || other.tls == nil {
		return c.tls == other.tls && slices.Equal(c.users, other.users)
	}
	return slices.Equal(c.users, other.users) && slices.EqualFunc(c.tls.Certificates, other.tls.Certificates, sameCert)
}

// NewShared reaches Kafka as the given kafka input does. It does not connect yet. Close must follow.
func NewShared(like stream.Input, pipeline string, log *slog.Logger) (s *Client, err error) {
	s = &Client{Cluster: like.(*Source).Cluster, name: "brume-" + pipeline, log: log, limits: map[string]int{}}
	s.reword = strings.NewReplacer(", or set transactions = false", "", "docs/kafka.md", "docs/scaling.md")
	s.Changelog.Topic = s.name + "-changelog"
	s.admin, err = s.NewClient()
	return s, err
}

// Group names the pipeline's consumer group.
func (s *Client) Group() string { return s.name }

// Close ends its connections.
func (s *Client) Close() { s.admin.Close() }

// Inspect counts the partitions of the input topics, and looks at the changelog, whose Partitions stay 0 if there is
// none.
func (s *Client) Inspect(ctx context.Context, inputs []string) error {
	ctx, cancel := context.WithTimeout(ctx, 3*s.Timeout)
	defer cancel()
	topics, err := Describe(ctx, s.admin, inputs, false)
	if err != nil {
		return s.Explain(err)
	}
	s.Partitions, s.Tasks = map[string]int{}, 0
	for _, t := range topics {
		s.Partitions[t.Name], s.Tasks = len(t.Leaders), max(s.Tasks, len(t.Leaders))
	}
	switch topics, err = Describe(ctx, s.admin, []string{s.Changelog.Topic}, false); {
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		s.Changelog = Changelog{Topic: s.Changelog.Topic}
	case err != nil:
		return s.Explain(err)
	default:
		s.Changelog.ID, s.Changelog.Partitions = topics[0].ID, len(topics[0].Leaders)
	}
	return nil
}

// Repartition returns the name of the topic for a link, such as "edges.delays".
func (s *Client) Repartition(link string) string { return s.name + "-repartition-" + link }

// The settings without which records or state would be lost.
var (
	changelogNeeds   = map[string]string{"cleanup.policy": "compact"}
	repartitionNeeds = map[string]string{"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
)

// Prepare makes the changelog and the links' topics, with a partition for each task, or checks those that exist.
func (s *Client) Prepare(ctx context.Context, links []string) error {
	ctx, cancel := context.WithTimeout(ctx, 3*s.Timeout)
	defer cancel()
	t, settings, err := s.ensure(ctx, s.Changelog.Topic, changelogNeeds)
	if err != nil {
		return s.Explain(err)
	}
	removals := min(number(settings["delete.retention.ms"], (24*time.Hour).Milliseconds()),
		(365 * 24 * time.Hour).Milliseconds())
	s.Changelog = Changelog{t.Name, t.ID, len(t.Leaders), time.Duration(removals) * time.Millisecond}
	if t.ID == [16]byte{} {
		rand.Read(s.Changelog.ID[:])
	}
	for _, link := range links {
		if _, _, err := s.ensure(ctx, s.Repartition(link), repartitionNeeds); err != nil {
			return s.Explain(err)
		}
	}
	return nil
}

func number(text string, otherwise int64) int64 {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n
	}
	return otherwise
}

func (s *Client) ensure(
	ctx context.Context, name string, needs map[string]string,
) (t Topic, settings map[string]string, err error) {
	if err := CheckTopic(name); err != nil {
		return t, nil, stream.Fatal(fmt.Errorf("%w; shorten the names of the pipeline and its nodes", err))
	}
	admin := kadm.NewClient(s.admin)
	t, err = EnsureTopic(ctx, s.admin, name, func() error {
		err := NewTopic{name, int32(s.Tasks), needs, preferred}.Create(ctx, s.admin, s.log)
		if err == nil {
			s.log.Info("made the topic "+name, "partitions", s.Tasks)
		}
		return err
	})
	if err != nil {
		return t, nil, err
	}
	if len(t.Leaders) != s.Tasks {
		return t, nil, stream.Fatal(fmt.Errorf("topic %s has %d partitions, but the pipeline's input has %d; %s",
			name, len(t.Leaders), s.Tasks, RecountRemedy))
	}
	t.CheckReplicas(s.log)
	described, err := admin.DescribeTopicConfigs(ctx, name)
	if err != nil {
		return t, nil, err
	}
	configs, err := described.On(name, nil)
	if err = cmp.Or(err, configs.Err); err != nil {
		return t, nil, fmt.Errorf("reading the settings of topic %s: %w", name, err)
	}
	settings = map[string]string{}
	for _, c := range configs.Configs {
		settings[c.Key] = c.MaybeValue()
	}
	for key, want := range needs {
		if got, told := settings[key]; told && got != want {
			return t, nil, stream.Fatal(fmt.Errorf(
				"topic %s has %s=%s, which would lose what Brume keeps there; set it to %s", name, key, got, want))
		}
	}
	s.limits[name] = int(min(max(number(settings["max.message.bytes"], 1<<20), 1<<10), MaxOwnBatch))
	return t, settings, nil
}

// RecountRemedy says what to do when a topic's number of partitions has changed.
const RecountRemedy = "state follows partitions, so it must be dealt out anew: stop every host, " +
	"then run `brume state export` and `brume state import --replace --as move`, as docs/scaling.md describes"

// preferred are the settings that the pipeline's own topics get if the cluster allows them.
var preferred = []Preference{
	{"max.message.bytes", []int64{MaxOwnBatch, 16 << 20, 8 << 20, 4 << 20, 2 << 20}},
	// Only closed segments are compacted or deleted, and by default they grow to 1 GiB.
	{"segment.bytes", []int64{2 * MaxOwnBatch}},
	{"delete.retention.ms", []int64{(7 * 24 * time.Hour).Milliseconds()}},
}
