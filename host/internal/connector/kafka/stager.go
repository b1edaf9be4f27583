package kafka

import (
	"context"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/brume-edge/brume/host/internal/core/stream"
)

// relearnEvery is how often a Stager asks how many partitions its topics have.
const relearnEvery = time.Minute

// A Stager builds a kafka output's records for the transactions of another producer.
type Stager struct {
	Codec kgo.CompressionCodec
	// MaxBatch is the output's max_message_bytes.
	MaxBatch int

	out      *output
	learntAt time.Time
	turn     int
}

// NewStager takes over a new kafka output. It returns nil, and leaves the output alone, unless that has transactions
// and reaches the same brokers as c with the same login.
func (c *Cluster) NewStager(kafkaOutput stream.Output) *Stager {
	out := kafkaOutput.(*output)
	if out.ledger == nil || !c.SameSeeds(&out.Cluster) || !c.sameLogin(&out.Cluster) {
		return nil
	}
	return &Stager{Codec: out.codec, MaxBatch: out.builder.maxSize, out: out}
}

// Stage returns the records with their partitions chosen, valid until the next call. It is false if anything is wrong
// with one of them or its topic, or if admit refuses a topic.
func (s *Stager) Stage(
	ctx context.Context, p *Producer, resume stream.Resume, records []stream.Outgoing, admit func(topic string) error,
) ([]Pending, bool) {
	b := s.out.builder
	if time.Since(s.learntAt) > relearnEvery || len(b.destinations) >= MaxDestinations/2 {
		b.reset(resume)
		s.learntAt = time.Now()
	}
	ctx, cancel := context.WithTimeout(ctx, s.out.Timeout)
	defer cancel()
	built, err := b.build(ctx, records, math.MaxInt, func(ctx context.Context, to *destination) error {
		if err := admit(to.name); err != nil {
			return err
		}
		topics, err := Describe(ctx, p.Client, []string{to.name}, false)
		if err == nil {
			to.partitions = len(topics[0].Leaders)
		}
		return err
	})
	if err != nil || len(built) < len(records) {
		return nil, false
	}
	s.out.restampOld(ctx, p.Client, built)
	s.turn++
	for i := range built {
		switch r := &built[i]; {
		case b.partition != nil:
		case !s.out.byKey:
			r.Partition = int32((s.turn + i) % b.destinations[r.Topic].partitions)
		case r.Key == nil:
			r.Partition = int32(s.turn % b.destinations[r.Topic].partitions)
		default:
			r.Partition = int32(Murmur2.Partition(r.Key, b.destinations[r.Topic].partitions))
		}
	}
	return built, true
}
