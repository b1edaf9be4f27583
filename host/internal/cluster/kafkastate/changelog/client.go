// Package changelog is how the tasks of a pipeline use Kafka: the compacted topic that holds their state, the
// repartition topics between them, and the transactions that write both along with the outputs' records.
package changelog

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/brume-edge/brume/host/internal/connector/kafka"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// A Client reaches the cluster in which the hosts of one pipeline keep its state. Task n of the pipeline
// reads partition n of every topic, and has partition n of the changelog.
type Client struct {
	kafka.Cluster
	// name is that of the group, and the prefix of the topics' names and of the transactional IDs.
	name  string
	admin *kgo.Client
	log   *slog.Logger
	detector

	// Inspect sets Partitions, the count of each input topic, and Tasks, the largest of them.
	Partitions map[string]int
	Tasks      int
	// Prepare sets Changelog, and limits, the largest batch that each of the pipeline's own topics takes.
	Changelog Info
	limits    map[string]int
}

// Info describes the topic that holds the state.
type Info struct {
	Topic string
	// ID tells it from an earlier topic of the same name. Before Kafka 2.8 topics have none, so each run makes one up.
	ID         [16]byte
	Partitions int
	// Removals is how long it remembers that an entry was removed.
	Removals time.Duration
}

// NewClient reaches Kafka as the given kafka input does. It does not connect yet. Close must follow.
func NewClient(like stream.Input, pipeline string, log *slog.Logger) (s *Client, err error) {
	cluster := like.(*kafka.Source).Reworded(", or set transactions = false", "", "docs/kafka.md", "docs/scaling.md")
	s = &Client{Cluster: cluster, name: "brume-" + pipeline, log: log, limits: map[string]int{}}
	s.topics = map[string]*Sample{}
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
	topics, err := kafka.Describe(ctx, s.admin, inputs, false)
	if err != nil {
		return s.Explain(err)
	}
	s.Partitions, s.Tasks = map[string]int{}, 0
	for _, t := range topics {
		s.Partitions[t.Name], s.Tasks = len(t.Leaders), max(s.Tasks, len(t.Leaders))
	}
	t, err := s.lookUp(ctx, s.Changelog.Topic)
	s.Changelog.ID, s.Changelog.Partitions = t.ID, len(t.Leaders)
	return err
}

// Repartition returns the name of the topic for a link, such as "edges.delays".
func (s *Client) Repartition(link string) string { return s.name + "-repartition-" + link }

// minLimit is the least that a topic's max.message.bytes is taken to be.
const minLimit = 1 << 10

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
	removals := min(kafka.ParseSetting(settings["delete.retention.ms"], (24*time.Hour).Milliseconds()),
		(365 * 24 * time.Hour).Milliseconds())
	s.Changelog = Info{t.Name, t.ID, len(t.Leaders), time.Duration(removals) * time.Millisecond}
	if t.ID == kafka.NoID {
		rand.Read(s.Changelog.ID[:])
	}
	for _, link := range links {
		if _, _, err := s.ensure(ctx, s.Repartition(link), repartitionNeeds); err != nil {
			return s.Explain(err)
		}
	}
	return nil
}

func (s *Client) ensure(
	ctx context.Context, name string, needs map[string]string,
) (t kafka.Topic, settings map[string]string, err error) {
	if err := kafka.CheckTopic(name); err != nil {
		return t, nil, stream.Fatal(fmt.Errorf("%w; shorten the names of the pipeline and its nodes", err))
	}
	t, err = kafka.EnsureTopic(ctx, s.admin, name, func() error {
		made := kafka.NewTopic{Name: name, Partitions: int32(s.Tasks), Required: needs, Preferred: preferred}
		err := made.Create(ctx, s.admin, s.log)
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
	if settings, err = kafka.Settings(ctx, s.admin, name); err != nil {
		return t, nil, err
	}
	for key, want := range needs {
		if got, told := settings[key]; told && got != want {
			return t, nil, stream.Fatal(fmt.Errorf(
				"topic %s has %s=%s, which would lose what Brume keeps there; set it to %s", name, key, got, want))
		}
	}
	s.limits[name] = int(min(max(kafka.ParseSetting(settings["max.message.bytes"], 1<<20), minLimit),
		kafka.MaxOwnBatch))
	return t, settings, nil
}

// RecountRemedy says what to do when a topic's number of partitions has changed.
const RecountRemedy = "state follows partitions, so it must be dealt out anew: stop every host, " +
	"then run `brume state export` and `brume state import --replace --as move`, as docs/scaling.md describes"

// preferred are the settings that the pipeline's own topics get if the cluster allows them.
var preferred = []kafka.Preference{
	{Name: "max.message.bytes", Values: []int64{kafka.MaxOwnBatch, 16 << 20, 8 << 20, 4 << 20, 2 << 20}},
	// Only closed segments are compacted or deleted, and by default they grow to 1 GiB.
	{Name: "segment.bytes", Values: []int64{2 * kafka.MaxOwnBatch}},
	{Name: "delete.retention.ms", Values: []int64{(7 * 24 * time.Hour).Milliseconds()}},
}
