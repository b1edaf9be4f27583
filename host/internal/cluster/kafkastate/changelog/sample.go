package changelog

import (
	"context"
	"math"
	"slices"

	"github.com/brume-edge/brume/host/internal/connector/kafka"
	"github.com/brume-edge/brume/host/internal/core/record"
)

// A Sample says how the producers of some topics with equal numbers of partitions place their keys.
type Sample struct {
	// Fitting holds the known rules that agree with every record that was read.
	Fitting []kafka.Partitioner
	// Stranded says that unread records lie where their keys belonged before partitions were added.
	Stranded bool

	count int
	// keys collects distinct keys until bits, the evidence that they give, rules out a fit by chance.
	keys map[string]bool
	bits float64
}

// sureBits makes a fit by chance rarer than one in ten million.
const sureBits = 25

func newSample(count int) *Sample {
	return &Sample{Fitting: slices.Clone(kafka.Rules), count: count, keys: map[string]bool{}}
}

// Fits reports whether a rule agrees with every record that was read.
func (s *Sample) Fits(rule kafka.Partitioner) bool {
	return slices.ContainsFunc(s.Fitting, func(p kafka.Partitioner) bool { return p.Name == rule.Name })
}

// Place returns a key's partition. It is false if the sample leaves that in doubt.
func (s *Sample) Place(key []byte) (partition int, sure bool) {
	switch {
	case s.count == 1 || len(key) == 0: // Records with no key go anywhere.
		return 0, true
	case len(s.Fitting) == 0:
		return 0, false
	}
	partition = s.Fitting[0].Partition(key, s.count)
	agreed := !slices.ContainsFunc(s.Fitting[1:], func(p kafka.Partitioner) bool {
		return p.Partition(key, s.count) != partition
	})
	return partition, agreed && (s.bits >= sureBits || s.keys[string(key)])
}

// Sample reads a few records of each partition, around the place that one of the positions has in it.
// A topic may have had fewer partitions when that position was stored.
func (s *Client) Sample(ctx context.Context, topics []string, positions [][]byte) (*Sample, error) {
	sample := newSample(s.Partitions[topics[0]])
	stranded := map[string]bool{}
	for i := 0; i < len(topics) && sample.count > 1; i++ {
		spans, err := s.spans(ctx, topics[i], nil)
		if err != nil {
			return nil, err
		}
		next := offsetsIn(positions, topics[i])
		had := sample.count
		if len(next) > 0 {
			had = min(had, len(next))
		}
		for partition, held := range spans {
			unread := held.Stable
			if partition < len(next) {
				unread = min(unread, next[partition])
			}
			from := max(held.Start, unread-sampled/2)
			if from >= held.Stable {
				continue
			}
			visit := func(messages []record.Message, at Progress) (bool, error) {
				for _, m := range messages {
					for _, rule := range sample.observe(m.Meta[0].Value, partition, had) {
						stranded[rule] = stranded[rule] || m.Origin.At >= unread
					}
				}
				return at.Next < min(held.Stable, from+sampled), nil
			}
			if err := s.follow(ctx, topics[i], partition, sample.count, from, visit); err != nil {
				return nil, err
			}
		}
	}
	sample.Stranded = slices.ContainsFunc(sample.Fitting, func(p kafka.Partitioner) bool { return stranded[p.Name] })
	return sample, nil
}

// observe records where a key was found. It names the rules that fit only the earlier count of partitions, had.
func (s *Sample) observe(key []byte, partition, had int) (formerly []string) {
	if len(key) == 0 {
		return nil
	}
	s.Fitting = slices.DeleteFunc(s.Fitting, func(p kafka.Partitioner) bool {
		if p.Partition(key, s.count) == partition {
			return false
		}
		formerly = append(formerly, p.Name)
		return p.Partition(key, had) != partition
	})
	if s.bits < sureBits && !s.keys[string(key)] && (had > 1 || partition > 0) {
		s.keys[string(key)] = true
		s.bits += math.Log2(float64(max(had, 2)))
	}
	return formerly
}

// offsetsIn returns the next offset in each partition of a topic, by the first of the positions that has it.
func offsetsIn(positions [][]byte, topic string) (next []int64) {
	for _, stored := range positions {
		whole, _ := kafka.DecodePosition(stored) // The import reports one that is damaged.
		if i := slices.IndexFunc(whole, func(t kafka.TopicPosition) bool { return t.Name == topic }); i >= 0 {
			for _, c := range whole[i].Cursors {
				next = append(next, c.Offset)
			}
			break
		}
	}
	return next
}
