package store

import (
	"slices"

	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/core/record"
)

// Version 2 is version 1 with a Clock after Expires. A state with no Clock has version 1.
const keyedVersion, clockedVersion = 1, 2

// A KeyClock is an actor's event time for one key. It follows the slowest of the devices that send the key's records.
type KeyClock struct {
	// Watermark is what the actor was last told.
	Watermark int64
	// First is the time of the key's first record.
	First int64
	// Device is the one that is followed, and Reached its latest time, less max_delay.
	Device  uint32
	Reached int64
	// Grace is how much further Reached must get before records move Watermark again.
	Grace int64
	// Heard is the wall clock at the device's last record. Once some of the silence since has been counted,
	// Silent is how much, and Heard says up to when.
	Heard, Silent int64
	// Due is the wall clock at which the silence next matters.
	Due int64
}

// KeyState is what is stored for one key of one node, besides its collections.
type KeyState struct {
	// Version is the actor's state version.
	Version uint32
	// Expires is the watermark at which state_ttl ends it, or 0.
	Expires int64
	// Clock is zero unless the key has a watermark of its own in this actor.
	Clock KeyClock
	// Collections says that the key has entries in the space of that name.
	Collections bool
	Timers      []record.Timer
	// Values are encoded as the ABI says, and named by Names. Empty ones are not stored.
	Names  []string
	Values [][]byte
}

// AppendKeyedKey appends the rest of a key in the space Keyed.
func AppendKeyedKey(dst, key []byte) []byte { return append(append(dst, Group(key)), key...) }

// Reset empties the state, and keeps its memory.
func (s *KeyState) Reset(names []string, version uint32) {
	s.Version, s.Expires, s.Clock, s.Collections = version, 0, KeyClock{}, false
	s.Timers, s.Names, s.Values = s.Timers[:0], slices.Clip(names), s.Values[:0]
	for range names {
		s.Values = append(s.Values, nil)
	}
}

// Bare reports whether the state has neither values nor timers.
func (s *KeyState) Bare() bool {
	return len(s.Timers) == 0 && !slices.ContainsFunc(s.Values, func(value []byte) bool { return len(value) > 0 })
}

// Clocked reports whether the state has a Clock.
func (s *KeyState) Clocked() bool { return s.Clock != KeyClock{} }

// OnlyClock reports whether a Clock is all that is left. Then no version of the actor has anything in it to read.
func (s *KeyState) OnlyClock() bool { return s.Clocked() && !s.Collections && s.Bare() }

// Empty reports whether there is nothing to store.
func (s *KeyState) Empty() bool { return s.Expires == 0 && !s.Collections && s.Bare() && !s.Clocked() }

// Append appends the stored form.
func (s *KeyState) Append(dst []byte) []byte {
	start := len(dst)
	dst = wire.Int(wire.Uint(append(dst, keyedVersion), uint64(s.Version)), s.Expires)
	if c := &s.Clock; s.Clocked() {
		dst[start] = clockedVersion
		dst = wire.Int(wire.Int(wire.Int(dst, c.Watermark), c.First), c.Reached)
		dst = wire.Int(wire.Int(wire.Uint(dst, uint64(c.Device)), c.Heard), c.Due)
		dst = wire.Int(wire.Int(dst, c.Grace), c.Silent)
	}
	dst = wire.Uint(wire.Bool(dst, s.Collections), uint64(len(s.Timers)))
	for _, t := range s.Timers {
		dst = wire.Uint(wire.Uint(wire.Int(dst, t.Time), uint64(t.ID)), uint64(t.Clock))
	}
	for i, value := range s.Values {
		if len(value) > 0 {
			dst = wire.Bytes(wire.String(dst, s.Names[i]), value)
		}
	}
	return dst
}

// ParseKeyState reads the stored form. The values point into it, and those with
// the given names come first, in that order, whether they are set or not.
func ParseKeyState(stored []byte, names []string) (s KeyState, err error) {
	err = s.Parse(stored, names)
	return s, err
}

// Parse is ParseKeyState into the memory that s has.
func (s *KeyState) Parse(stored []byte, names []string) error {
	r, version := wire.NewReaderUpTo(stored, clockedVersion)
	s.Reset(names, uint32(r.Uint()))
	if s.Expires = r.Int(); version == clockedVersion {
		s.Clock = KeyClock{
			Watermark: r.Int(), First: r.Int(), Reached: r.Int(), Device: uint32(r.Uint()),
			Heard: r.Int(), Due: r.Int(), Grace: r.Int(), Silent: r.Int(),
		}
	}
	s.Collections = r.Bool()
	for range r.Count() {
		s.Timers = append(s.Timers, record.Timer{
			Time: r.Int(), ID: uint32(r.Uint()), Clock: record.TimerClock(r.Uint()),
		})
	}
	for next := 0; r.More(); {
		name, value := r.Bytes(), r.Bytes()
		// They were written in the order of names, unless the actor has changed.
		if i := find(names, name, next); i >= 0 {
			s.Values[i], next = value, i+1
		} else {
			s.Names, s.Values = append(s.Names, string(name)), append(s.Values, value)
		}
	}
	return r.Err()
}

func find(names []string, name []byte, from int) int {
	for i := from; i < len(names); i++ {
		if names[i] == string(name) {
			return i
		}
	}
	return slices.Index(names[:from], string(name))
}
