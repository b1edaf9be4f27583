package kafka

import (
	"errors"
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kbin"
)

const positionVersion = 1

// A position is how far the input has read. It is stored as a version byte and then, in
// Kafka's zigzag varints: the number of topics, and for each its name, its 16-byte ID, the
// number of its partitions, and each partition's offset and epoch.
type position []topicPosition

type topicPosition struct {
	name string
	// id tells a topic from an earlier one of the same name. Brokers before 2.8 leave it zero.
	id      [16]byte
	cursors []cursor
}

// A cursor is a place in one partition.
type cursor struct {
	// offset is that of the next record.
	offset int64
	// epoch is the leader epoch of the record before it, or noEpoch.
	epoch int32
}

const noEpoch = -1

// noID is the ID of every topic before Kafka 2.8.
var noID [16]byte

// find returns nil if the topic has never been read.
func (p position) find(topic string) *topicPosition {
	for i := range p {
		if p[i].name == topic {
			return &p[i]
		}
	}
	return nil
}

func (p position) encode() []byte {
	b := kbin.AppendVarint(append(make([]byte, 0, 128), positionVersion), int32(len(p)))
	for _, t := range p {
		b = kbin.AppendUuid(kbin.AppendVarintString(b, t.name), t.id)
		b = kbin.AppendVarint(b, int32(len(t.cursors)))
		for _, c := range t.cursors {
			b = kbin.AppendVarint(kbin.AppendVarlong(b, c.offset), c.epoch)
		}
	}
	return b
}

var errDamagedPosition = errors.New(
	"the stored position is damaged, or belongs to another kind of input; give this input a new name to start afresh")

func decodePosition(b []byte) (position, error) {
	if len(b) == 0 {
		return nil, nil
	}
	if b[0] != positionVersion {
		return nil, fmt.Errorf("the stored position has version %d, and this Brume reads version %d; "+
			"use the Brume that wrote it", b[0], positionVersion)
	}
	r := kbin.Reader{Src: b[1:]}
	var p position
	for topics := r.Varint(); topics > 0 && r.Ok(); topics-- {
		t := topicPosition{name: r.VarintString(), id: r.Uuid()}
		for partitions := r.Varint(); partitions > 0 && r.Ok(); partitions-- {
			t.cursors = append(t.cursors, cursor{r.Varlong(), r.Varint()})
		}
		p = append(p, t)
	}
	if !r.Ok() || len(r.Src) > 0 {
		return nil, errDamagedPosition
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
