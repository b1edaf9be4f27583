package store

import (
	"github.com/brume-edge/brume/host/internal/abi"
	"github.com/brume-edge/brume/host/internal/wire"
)

const keyedVersion = 1

// KeyState is what is stored for one key of one node, besides its collections.
type KeyState struct {
	// Version is the actor's state version.
	Version uint32
	// Expires is the watermark at which state_ttl ends it, or 0.
	Expires int64
	// Collections says that the key has entries in the space of that name.
	Collections bool
	Timers      []abi.Timer
	// Values are encoded as the ABI says, and named by Names. Empty ones are not stored.
	Names  []string
	Values [][]byte
}

// AppendKeyedKey appends the rest of a key in the space Keyed.
func AppendKeyedKey(dst, key []byte) []byte { return append(append(dst, Group(key)), key...) }

// Append appends the stored form.
func (s *KeyState) Append(dst []byte) []byte {
	dst = wire.Int(wire.Uint(append(dst, keyedVersion), uint64(s.Version)), s.Expires)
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
func ParseKeyState(stored []byte, names []string) (KeyState, error) {
	r := wire.NewReader(stored, keyedVersion)
	s := KeyState{Version: uint32(r.Uint()), Expires: r.Int(), Collections: r.Bool(), Names: names[:len(names):len(names)]}
	for range r.Count() {
		s.Timers = append(s.Timers, abi.Timer{Time: r.Int(), ID: uint32(r.Uint()), Clock: abi.Clock(r.Uint())})
	}
	s.Values = make([][]byte, len(names))
	for next := 0; r.More(); {
		name, value := r.Bytes(), r.Bytes()
		// They were written in the order of names, unless the actor has changed.
		if i := find(names, name, next); i >= 0 {
			s.Values[i], next = value, i+1
		} else {
			s.Names, s.Values = append(s.Names, string(name)), append(s.Values, value)
		}
	}
	return s, r.Err()
}

func find(names []string, name []byte, from int) int {
	for n := range names {
		if i := (from + n) % len(names); names[i] == string(name) {
			return i
		}
	}
	return -1
}
