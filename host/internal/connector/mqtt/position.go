package mqtt

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
)

// A position is what an input remembers of its MQTT session. It is stored, big-endian, as
//
//	version u8 = 1
//	count u16, then for each subscription: stage u8, length u16, text
//	to the end, for each retained message: hash of its topic u64, checksum of its payload u32
type position struct {
	// subscriptions are in the order in which they were first made.
	subscriptions []*subscription
	retained      digests
}

const positionVersion = 1

// A subscription is a filter that the broker holds, or may hold, for this client.
type subscription struct {
	filter
	stage stage
}

type stage byte

const (
	// asked: its retained messages may not all be committed yet.
	asked stage = iota
	// settled: they are.
	settled
	// retired: it has left the pipeline file, but the broker may still have messages queued for it.
	retired
)

func isAsked(s *subscription) bool { return s.stage == asked }

// liveKey is where a position's digests have a topic's last ordinary message, until its subscription is settled.
func liveKey(topic uint64) uint64 { return ^topic }

// digests maps the hash of a topic to the checksum of a payload.
type digests map[uint64]uint32

// maxDigests bounds a position to 768 KiB. Past it, a retained message may be processed again.
const maxDigests = 1 << 16

// put reports whether there was room.
func (d digests) put(topic uint64, payload uint32) bool {
	if len(d) >= maxDigests {
		if _, known := d[topic]; !known {
			return false
		}
	}
	d[topic] = payload
	return true
}

func (d digests) has(topic uint64, payload uint32) bool {
	sum, known := d[topic]
	return known && sum == payload
}

func (p *position) encode() []byte {
	b := binary.BigEndian.AppendUint16([]byte{positionVersion}, uint16(len(p.subscriptions)))
	for _, s := range p.subscriptions {
		b = binary.BigEndian.AppendUint16(append(b, byte(s.stage)), uint16(len(s.subscription)))
		b = append(b, s.subscription...)
	}
	for _, topic := range slices.Sorted(maps.Keys(p.retained)) {
		b = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(b, topic), p.retained[topic])
	}
	return b
}

var errDamaged = errors.New("the stored MQTT position is damaged; restore the state from a savepoint")

func decodePosition(b []byte) (position, error) {
	p := position{retained: digests{}}
	if len(b) == 0 {
		return p, nil
	}
	if b[0] != positionVersion {
		return p, fmt.Errorf("the stored position has version %d: it is from a newer Brume or another kind of input; "+
			"upgrade, or rename the input", b[0])
	}
	r := bytes.NewReader(b[1:])
	var count uint16
	if binary.Read(r, binary.BigEndian, &count) != nil {
		return p, errDamaged
	}
	for range count {
		var head struct {
			Stage  stage
			Length uint16
		}
		if binary.Read(r, binary.BigEndian, &head) != nil || head.Stage > retired {
			return p, errDamaged
		}
		text := make([]byte, head.Length)
		if _, err := io.ReadFull(r, text); err != nil {
			return p, errDamaged
		}
		p.subscriptions = append(p.subscriptions, &subscription{splitFilter(string(text)), head.Stage})
	}
	for b = b[len(b)-r.Len():]; len(b) >= 12; b = b[12:] {
		p.retained[binary.BigEndian.Uint64(b)] = binary.BigEndian.Uint32(b[8:])
	}
	if len(b) > 0 {
		return p, errDamaged
	}
	return p, nil
}

// adopt makes filters the current subscriptions, and retires the others.
func (p *position) adopt(filters []filter) {
	// One that comes back is the newest again, as the broker may have nothing queued for it.
	p.subscriptions = slices.DeleteFunc(p.subscriptions, func(s *subscription) bool {
		wanted := slices.ContainsFunc(filters, func(f filter) bool { return f.subscription == s.subscription })
		if !wanted {
			s.stage = retired
		}
		return wanted && s.stage == retired
	})
	for _, f := range filters {
		if !slices.ContainsFunc(p.subscriptions, func(s *subscription) bool {
			return f.subscription == s.subscription
		}) {
			p.subscriptions = append(p.subscriptions, &subscription{filter: f})
		}
	}
}
