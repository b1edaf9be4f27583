package engine

import (
	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// This file takes apart and rebuilds what an engine has stored, for moving it between stores.

// A StoredClock is an input's entry in the space Watermarks.
type StoredClock struct {
	Watermark int64
	// Floor is the last watermark that applied to all keys.
	Floor int64
	// Latest has the latest time in each partition.
	Latest map[string]int64
}

// LoadClock returns an input's clock, whose Watermark is record.NoTime if none is stored.
func LoadClock(s store.Reader, input string) (StoredClock, error) {
	var c inputClock
	err := c.load(s, input)
	stored := StoredClock{c.watermark, c.floor, map[string]int64{}}
	for name, p := range c.partitions {
		stored.Latest[name] = p.latest
	}
	return stored, err
}

// Change returns the change that stores the clock.
func (s StoredClock) Change(input string) store.Change {
	c := newInputClock(input)
	c.watermark, c.floor, c.changed = s.Watermark, min(s.Floor, s.Watermark), true
	for name, latest := range s.Latest {
		c.partition(name).latest = latest
	}
	return c.cut(nil)[0]
}

// KeyOf returns the record key that a stored entry belongs to, or false if it has none. rest is what follows the node's
// name in the entry's key.
func KeyOf(space store.Space, rest []byte) (key []byte, ok bool) {
	switch space {
	case store.Keyed:
		if len(rest) > 0 {
			return rest[1:], true
		}
	case store.Timers:
		if len(rest) > 0 {
			_, key, ok = store.CutTime(rest[1:])
		}
	case store.SeenOrder:
		_, rest, _ = store.CutTime(rest)
		fallthrough
	case store.SeenIDs, store.Collections:
		key, _, ok = store.CutScoped(rest)
	}
	return key, ok
}

// ParseHeld returns the record in an entry of the space Held, with the key that it came with.
func ParseHeld(value []byte) (*record.Record, error) {
	var h heldRecord
	return &h.Record, h.parse(value)
}

// A Seen is an entry of the space SeenIDs. It says when an id was seen. The entry with no id has the input's clock.
type Seen struct {
	// Age is a reading of the clock that ids age by, which differs from store to store. Time is an event time.
	Age, Time int64
}

// ParseSeen reads the stored form.
func ParseSeen(value []byte) (Seen, error) {
	r, _ := wire.NewReaderUpTo(value, dedupeVersion)
	return Seen{r.Int(), r.Int()}, r.Err()
}

func (s Seen) append(dst []byte) []byte {
	return wire.Int(wire.Int(append(dst, dedupeVersion), s.Age), s.Time)
}

// Change returns the change that stores the entry. rest follows the input's name in its key.
func (s Seen) Change(input string, rest []byte) store.Change {
	return store.Change{Key: append(store.SeenIDs.Of(input), rest...), Value: s.append(nil)}
}
