package kafka

import (
	"hash/crc32"
	"hash/fnv"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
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

// RuleNames are what a user calls the known rules, in their order.
var RuleNames = []string{"murmur2", "crc32", "fnv1a"}

// RuleNamed is false for a name that is not in RuleNames.
func RuleNamed(name string) (Partitioner, bool) {
	if i := slices.Index(RuleNames, name); i >= 0 {
		return Rules[i], true
	}
	return Partitioner{}, false
}
