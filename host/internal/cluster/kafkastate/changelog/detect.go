package kafka

import (
	"fmt"
	"hash/crc32"
	"hash/fnv"
	"math"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/brume-edge/brume/host/internal/core/stream"
)

// A Partitioner is a rule by which producers choose a key's partition.
type Partitioner struct {
	Name      string
	Partition func(key []byte, count int) int
}

var javaHash = kgo.StickyKeyPartitioner(nil).ForTopic("")

// Murmur2 is the Java client's rule, and the one by which Brume repartitions.
var Murmur2 = Partitioner{"murmur2 (Java, franz-go)", func(key []byte, count int) int {
	if key == nil { // which would be spread
		key = []byte{}
	}
	return javaHash.Partition(&kgo.Record{Key: key}, count)
}}

// Rules are the defaults of the common clients.
var Rules = []Partitioner{
	Murmur2,
	{"CRC32 (librdkafka)", func(key []byte, count int) int { return int(crc32.ChecksumIEEE(key) % uint32(count)) }},
	{"FNV-1a (Sarama)", func(key []byte, count int) int {
		h := fnv.New32a()
		h.Write(key)
		p := int(int32(h.Sum32()) % int32(count))
		return max(p, -p)
	}},
}

// detector works out, from the keys that it is shown, which rule the producers of each topic follow.
type detector struct {
	mu     sync.Mutex
	topics map[string]*evidence
	joined [][]string
}

type evidence struct {
	// fitting holds the rules that agree with every key so far.
	fitting []Partitioner
	// keys holds the different keys, until chance can no longer explain a fit, which sure then says.
	keys map[string]bool
	sure bool
}

// sureBits makes a fit by chance rarer than one in ten million.
const sureBits = 25

// RequireSameRule says that equal keys in these topics must be in partitions of the same number.
func (h *detector) RequireSameRule(topics []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.joined = append(h.joined, topics)
}

// observe takes in where a key was found. It fails once two joined topics plainly follow different rules.
func (h *detector) observe(topic string, key []byte, partition, count int) error {
	if len(key) == 0 || count == 1 {
		return nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	t := h.topics[topic]
	if t == nil {
		if t = (&evidence{fitting: slices.Clone(Rules), keys: map[string]bool{}}); h.topics == nil {
			h.topics = map[string]*evidence{}
		}
		h.topics[topic] = t
	}
	t.fitting = slices.DeleteFunc(t.fitting, func(p Partitioner) bool { return p.Partition(key, count) != partition })
	if !t.sure {
		t.keys[string(key)] = true
		t.sure = float64(len(t.keys))*math.Log2(float64(count)) >= sureBits
	}
	for _, group := range h.joined {
		for _, a := range group {
			for _, b := range group {
				if rule, ok := h.topics[a].rules(h.topics[b]); ok {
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
	return name, !slices.ContainsFunc(other.fitting, func(p Partitioner) bool { return p.Name == name })
}

// Rule returns the likeliest rule of a topic's producers. It is false if none of the known ones fits.
func (h *detector) Rule(topic string) (Partitioner, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch t := h.topics[topic]; {
	case t == nil:
		return Murmur2, true
	case len(t.fitting) == 0:
		return Partitioner{}, false
	default:
		return t.fitting[0], true
	}
}
