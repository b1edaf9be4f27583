package changelog

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/brume-edge/brume/host/internal/connector/kafka"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// A detector works out, from the keys that it is shown, which partitioner the producers of each topic use.
type detector struct {
	mu     sync.Mutex
	topics map[string]*evidence
	joined [][]string
}

type evidence struct {
	// fitting holds the rules that agree with every key so far.
	fitting []kafka.Partitioner
	// keys collects distinct keys until there are too many for a fit to be chance. sure is then set.
	keys map[string]bool
	sure bool
}

// sureBits makes a fit by chance rarer than one in ten million.
const sureBits = 25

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
		t = &evidence{fitting: slices.Clone(kafka.Rules), keys: map[string]bool{}}
		d.topics[topic] = t
	}
	t.fitting = slices.DeleteFunc(t.fitting, func(p kafka.Partitioner) bool {
		return p.Partition(key, count) != partition
	})
	if !t.sure {
		t.keys[string(key)] = true
		t.sure = float64(len(t.keys))*math.Log2(float64(count)) >= sureBits
	}
	for _, group := range d.joined {
		for _, a := range group {
			for _, b := range group {
				if rule, ok := d.topics[a].rules(d.topics[b]); ok {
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

// rules returns the rule that t surely follows, if other surely does not.
func (t *evidence) rules(other *evidence) (name string, differ bool) {
	if t == nil || other == nil || !t.sure || len(t.fitting) != 1 {
		return "", false
	}
	name = t.fitting[0].Name
	return name, !slices.ContainsFunc(other.fitting, func(p kafka.Partitioner) bool { return p.Name == name })
}

// Rule returns the likeliest rule of a topic's producers. It is false if none of the known ones fits.
func (d *detector) Rule(topic string) (kafka.Partitioner, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch t := d.topics[topic]; {
	case t == nil:
		return kafka.Murmur2, true
	case len(t.fitting) == 0:
		return kafka.Partitioner{}, false
	default:
		return t.fitting[0], true
	}
}
