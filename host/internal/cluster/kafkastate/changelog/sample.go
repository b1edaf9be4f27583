package kafka

import (
	"context"
	"math"
	"slices"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// RuleNames are what a user calls the known rules, in their order.
var RuleNames = []string{"murmur2", "crc32", "fnv1a"}

// RuleNamed is false for a name that is not in RuleNames.
func RuleNamed(name string) (Partitioner, bool) {
	if i := slices.Index(RuleNames, name); i >= 0 {
		return Rules[i], true
	}
	return Partitioner{}, false
}

// A Sample says how the producers of some topics with equal numbers of partitions place their keys.
type Sample struct {
	// Fitting holds the known rules that agree with every record that was read.
	Fitting []Partitioner
	// Stranded says that unread records lie where their keys belonged before partitions were added.
	Stranded bool

	count int
	// keys holds the different keys, until bits, the evidence that they give, rules out chance.
	keys map[string]bool
	bits float64
}

// Fits reports whether a rule agrees with every record that was read.
func (s *Sample) Fits(rule Partitioner) bool {
	return slices.ContainsFunc(s.Fitting, func(p Partitioner) bool { return p.Name == rule.Name })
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
	agreed := !slices.ContainsFunc(s.Fitting[1:], func(p Partitioner) bool {
		return p.Partition(key, s.count) != partition
	})
	return partition, agreed && (s.bits >= sureBits || s.keys[string(key)])
}

// Sample reads a few records of each partition, around the place that one of the positions has in it.
// A topic may have had fewer partitions when that position was stored.
func (s *Client) Sample(ctx context.Context, topics []string, positions [][]byte) (*Sample, error) {
	sample := &Sample{Fitting: slices.Clone(Rules), count: s.Partitions[topics[0]], keys: map[string]bool{}}
	strands := map[string]bool{}
	for i := 0; i < len(topics) && sample.count > 1; i++ {
		spans, err := s.spans(ctx, topics[i])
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
			err := s.follow(ctx, s.partition(topics[i], partition, sample.count),
				from, func(messages []record.Message, at Progress) (bool, error) {
					for _, m := range messages {
						for _, rule := range sample.observe(m.Meta[0].Value, partition, had) {
							strands[rule] = strands[rule] || m.Origin.At >= unread
						}
					}
					return at.Next < min(held.Stable, from+sampled), nil
				})
			if err != nil {
				return nil, err
			}
		}
	}
	sample.Stranded = slices.ContainsFunc(sample.Fitting, func(p Partitioner) bool { return strands[p.Name] })
	return sample, nil
}

// observe takes in where a key was found, and names the rules that put it there only while the topic had fewer
// partitions.
func (s *Sample) observe(key []byte, partition, had int) (formerly []string) {
	if len(key) == 0 {
		return nil
	}
	s.Fitting = slices.DeleteFunc(s.Fitting, func(p Partitioner) bool {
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

// spans returns what each partition of a topic holds.
func (s *Client) spans(ctx context.Context, name string) (spans []Span, err error) {
	ctx, cancel := context.WithTimeout(ctx, 3*s.Timeout)
	defer cancel()
	err = WhenReady(ctx, func() error {
		topics, err := Describe(ctx, s.admin, []string{name}, false)
		if err == nil {
			spans, err = listSpans(ctx, s.admin, topics[0])
		}
		return err
	})
	return spans, s.Explain(err)
}
