package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// MaxOwnBatch is the most that a batch may take in a topic that Brume makes, with Kafka's framing.
const MaxOwnBatch = 32 << 20

// A Log is a topic of one partition, for a protocol that drops repeats by itself. One goroutine uses it.
type Log struct {
	Cluster
	topic string
	// producer is nil until Append, and after an error.
	producer   *Producer
	timestamps Timestamps
}

var errBadURL = errors.New(`is not a URL such as "kafka://host:9092,other:9092"; a login belongs in user and password`)

// NewLog checks the addresses. Its error does not quote them.
func NewLog(seeds []string, config *tls.Config, topic string, log *slog.Logger) (*Log, error) {
	if slices.Contains(seeds, "") || slices.ContainsFunc(seeds, func(seed string) bool { return !validSeed(seed) }) {
		return nil, errBadURL
	}
	reword := strings.NewReplacer("seed_brokers", "url", "the username and password under sasl",
		"user and password", "timeout = ", "", "docs/kafka.md", "docs/micro-workflows.md")
	return &Log{
		Cluster: Cluster{seeds: seeds, clientID: "brume", tls: config, Timeout: 10 * time.Second, reword: reword},
		topic:   topic, timestamps: Timestamps{Log: log},
	}, nil
}

// Create makes the topic if it is missing.
func (l *Log) Create(ctx context.Context) error {
	client, err := l.NewClient()
	if err != nil {
		return stream.Fatal(err)
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, 3*l.Timeout)
	defer cancel()
	_, err = EnsureTopic(ctx, client, l.topic, func() error {
		return NewTopic{Name: l.topic, Partitions: 1}.Create(ctx, client, l.timestamps.Log)
	})
	return l.Explain(err)
}

// Input returns an input that reads the topic from its start.
func (l *Log) Input(env connector.Env, acceptGaps bool) stream.Input {
	return &Source{
		Cluster: l.Cluster, Topics: []string{l.topic}, start: startEarliest, acceptGaps: acceptGaps,
		metadataAge: 5 * time.Minute, maxBatch: MaxOwnBatch, Node: env.Node, log: env.Log,
	}
}

// Append returns once the brokers have the message. After an error they may have it too.
func (l *Log) Append(ctx context.Context, message []byte) error {
	if l.producer == nil {
		client, err := l.NewClient(
			kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.DisableIdempotentWrite(),
			kgo.ManualFlushing(), kgo.ProducerLinger(0),
			kgo.ProducerBatchCompression(kgo.ZstdCompression(), kgo.SnappyCompression()),
			kgo.ProducerBatchMaxBytes(MaxOwnBatch),
			kgo.ProduceRequestTimeout(l.Timeout), kgo.RecordRetries(5), kgo.UnknownTopicRetries(3),
		)
		if err != nil {
			return stream.Fatal(err)
		}
		l.producer = &Producer{Client: client}
	}
	ctx, cancel := context.WithTimeout(ctx, 3*l.Timeout)
	defer cancel()
	records := []Pending{{Record: kgo.Record{Topic: l.topic, Value: message}}}
	err := l.timestamps.Send(func() error {
		_, err := l.producer.send(ctx, nil, records)
		return err
	}, records)
	if err != nil {
		l.Close()
	}
	return l.Explain(err)
}

// TooLarge reports whether Append failed for the size of the message.
func TooLarge(err error) bool { return isAny(err, kerr.MessageTooLarge, kerr.RecordListTooLarge) }

// Close ends the connection that Append made.
func (l *Log) Close() {
	if l.producer != nil {
		l.producer.Close()
		l.producer = nil
	}
}
