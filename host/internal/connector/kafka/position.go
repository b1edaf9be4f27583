package kafka

import (
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/twmb/franz-go/pkg/kbin"
)

const positionVersion = 1

// A Position is how far the input has read. It is stored as a version byte and then, in
// Kafka's zigzag varints: the number of topics, and for each its name, its 16-byte ID, the
// number of its partitions, and each partition's offset and epoch.
type Position []TopicPosition

// A TopicPosition has a cursor for each partition that is read.
type TopicPosition struct {
	Name string
	// ID tells a topic from an earlier one of the same name. Brokers before 2.8 leave it zero.
	ID      [16]byte
	Cursors []Cursor
}

// A Cursor is a place in one partition.
type Cursor struct {
	// Offset is that of the next record.
	Offset int64
	// Epoch is the leader epoch of the record before it, or NoEpoch.
	Epoch int32
}

// NoEpoch stands for a leader epoch that is not known.
const NoEpoch = -1

// NoID is the ID of every topic before Kafka 2.8.
var NoID [16]byte

// Find returns nil if the topic has never been read.
func (p Position) Find(topic string) *TopicPosition {
	for i := range p {
		if p[i].Name == topic {
			return &p[i]
		}
	}
	return nil
}

// Encode returns the stored form.
func (p Position) Encode() []byte {
	b := kbin.AppendVarint(append(make([]byte, 0, 128), positionVersion), int32(len(p)))
	for _, t := range p {
		b = kbin.AppendUuid(kbin.AppendVarintString(b, t.Name), t.ID)
		b = kbin.AppendVarint(b, int32(len(t.Cursors)))
		for _, c := range t.Cursors {
			b = kbin.AppendVarint(kbin.AppendVarlong(b, c.Offset), c.Epoch)
		}
	}
	return b
}

// ErrDamagedPosition says that stored bytes are not a Position.
var ErrDamagedPosition = errors.New(
	"the stored position is damaged, or belongs to another kind of input; give this input a new name to start afresh")

// DecodePosition returns nil if nothing is stored.
func DecodePosition(b []byte) (Position, error) {
	if len(b) == 0 {
		return nil, nil
	}
	if b[0] != positionVersion {
		return nil, fmt.Errorf("the stored position has version %d, and this Brume reads version %d; "+
			"use the Brume that wrote it", b[0], positionVersion)
	}
	r := kbin.Reader{Src: b[1:]}
	var p Position
	for topics := r.Varint(); topics > 0 && r.Ok(); topics-- {
		t := TopicPosition{Name: r.VarintString(), ID: r.Uuid()}
		for partitions := r.Varint(); partitions > 0 && r.Ok(); partitions-- {
			t.Cursors = append(t.Cursors, Cursor{r.Varlong(), r.Varint()})
		}
		p = append(p, t)
	}
	if !r.Ok() || len(r.Src) > 0 {
		return nil, ErrDamagedPosition
	}
	return p, nil
}

// nanos converts a record's timestamp. It returns 0 for none, and for one that nanoseconds cannot hold.
func nanos(millis int64) int64 {
	if millis < 0 || millis > math.MaxInt64/1_000_000 {
		return 0
	}
	return millis * 1_000_000
}

// PartitionName is what the engine knows a partition by.
func PartitionName(topic string, number int) string { return topic + "/" + strconv.Itoa(number) }
