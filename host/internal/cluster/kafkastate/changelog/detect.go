package changelog

import (
	"fmt"
	"sync"

	"github.com/brume-edge/brume/host/internal/connector/kafka"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// A detector works out, from the keys that it is shown, which partitioner the producers of each topic use.
type detector struct {
	mu     sync.Mutex
	topics map[string]*Sample
	joined [][]string
}

// RequireSameRule says that equal keys in these topics must be in partitions of the same number.
func (d *detector) RequireSameRule(topics []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.joined = append(d.joined, topics)
}

// observe records where a key was found. It fails once two joined topics clearly follow different rules.
func (d *detector) observe(topic string, key []byte, partition, count int) error {
	if len(key) == 0 || count == 1 {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	t := d.topics[topic]
	if t == nil {
		t = newSample(count)
		d.topics[topic] = t
	}
	t.observe(key, partition, count)
	for _, group := range d.joined {
		for _, a := range group {
			for _, b := range group {
				if rule, ok := d.topics[a].differsFrom(d.topics[b]); ok {
					return stream.Fatal(fmt.Errorf("topics %s and %s are joined by key, "+
						"but the keys of %[1]s are placed by %[3]s and those of %[2]s are not; "+
						`give their producers the same partitioner, or give the actor that joins them key `+
						`= "@kafka_key", which repartitions both`, a, b, rule))
				}
			}
		}
	}
	return nil
}

// differsFrom returns the rule that s surely follows, if other surely does not.
func (s *Sample) differsFrom(other *Sample) (name string, differs bool) {
	if s == nil || other == nil || s.bits < sureBits || len(s.Fitting) != 1 {
		return "", false
	}
	return s.Fitting[0].Name, !other.Fits(s.Fitting[0])
}

// Rule returns the likeliest rule of a topic's producers. It is false if none of the known ones fits.
func (d *detector) Rule(topic string) (kafka.Partitioner, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch t := d.topics[topic]; {
	case t == nil:
		return kafka.Murmur2, true
	case len(t.Fitting) == 0:
		return kafka.Partitioner{}, false
	default:
		return t.Fitting[0], true
	}
}
