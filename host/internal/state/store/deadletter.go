package store

import (
	"encoding/base64"
	"encoding/binary"
	"strings"
	"unicode/utf8"

	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/json"
)

const deadLetterVersion = 1

// A DeadLetter is a record that a node could not decode, process or deliver.
type DeadLetter struct {
	Node, Cause, Origin string
	// From is the port that an actor got it from.
	From string
	// Partial says that it cannot be replayed: it was a timer, or was not read whole.
	Partial bool
	// At is when it failed.
	At int64

	Key []byte
	// Time is record.NoTime if it has none.
	Time int64
	Meta record.Meta
	// Payload holds the original bytes.
	Payload []byte
	// Replay, if not nil, is what to feed the node in place of Payload.
	Replay []byte
}

// LateCause is how the Cause of a late record begins.
const LateCause = "it was late"

// Late reports whether the record came too late for its actor.
func (d *DeadLetter) Late() bool { return strings.HasPrefix(d.Cause, LateCause) }

// DeadLetterKey returns the key of the dead letter with that number.
func DeadLetterKey(number uint64) []byte {
	return binary.BigEndian.AppendUint64(DeadLetters.Key(), number)
}

// Append appends the stored form.
func (d *DeadLetter) Append(dst []byte) []byte {
	dst = append(dst, deadLetterVersion)
	for _, text := range []string{d.Node, d.Cause, d.Origin, d.From} {
		dst = wire.String(dst, text)
	}
	dst = wire.Int(wire.Int(wire.Bool(dst, d.Partial), d.At), d.Time)
	return record.AppendMeta(wire.Bytes(wire.Bytes(wire.Bytes(dst, d.Key), d.Payload), d.Replay), d.Meta)
}

// ParseDeadLetter reads a stored entry. The result points into value.
func ParseDeadLetter(key, value []byte) (number uint64, d *DeadLetter, err error) {
	if len(key) != len(DeadLetterKey(0)) {
		return 0, nil, wire.ErrMalformed
	}
	r := wire.NewReader(value, deadLetterVersion)
	d = &DeadLetter{
		Node: r.Text(), Cause: r.Text(), Origin: r.Text(), From: r.Text(),
		Partial: r.Bool(), At: r.Int(), Time: r.Int(),
		Key: r.Bytes(), Payload: r.Bytes(), Replay: r.Bytes(), Meta: record.ReadMeta(&r, nil, nil),
	}
	return binary.BigEndian.Uint64(key[1:]), d, r.Err()
}

// AppendJSON appends the record that an errors port gives for the failure.
func (d *DeadLetter) AppendJSON(dst []byte) []byte {
	dst = append(dst, '{')
	text := func(name string, value []byte) {
		if len(value) > 0 {
			dst = append(json.AppendString(append(append(append(dst, '"'), name...), `":`...), value), ',')
		}
	}
	text("node", []byte(d.Node))
	text("error", []byte(d.Cause))
	text("origin", []byte(d.Origin))
	text("key", d.Key)
	if d.Time != record.NoTime {
		text("time", record.AppendTime(nil, d.Time))
	}
	if utf8.Valid(d.Payload) {
		text("payload", d.Payload)
	} else {
		text("payload_base64", base64.StdEncoding.AppendEncode(nil, d.Payload))
	}
	dst[len(dst)-1] = '}'
	return dst
}
