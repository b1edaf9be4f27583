package engine

import (
	"encoding/binary"
	"strings"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/format/decode"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// This file reads an engine's stored state without an engine.

// StoredWatermark returns an input's watermark, or record.NoTime.
func StoredWatermark(s store.Reader, input string) (int64, error) {
	clock, err := LoadClock(s, input)
	return clock.Watermark, err
}

// KeyWatermark returns the watermark in the state of an input's key, or record.NoTime.
func KeyWatermark(state store.KeyState) int64 {
	if len(state.Values) == 0 {
		return record.NoTime
	}
	return parsePerKeyClock(state.Values[0]).watermark
}

// ParseCollection reads an entry of the space Collections. rest follows the actor's name in its key.
func ParseCollection(rest, stored []byte) (name, entry, value []byte, err error) {
	_, rest, ok := store.CutScoped(rest)
	size, n := binary.Uvarint(rest) // As wire.String writes it: one more than the length.
	if !ok || n <= 0 || size-1 > uint64(len(rest)-n) {
		return nil, nil, nil, wire.ErrMalformed
	}
	end := n + int(size-1)
	value, err = wire.Body(stored, collectionVersion)
	return rest[n:end], rest[end:], value, err
}

// RenameInHeld returns an entry of the space Held with its source port updated for a renamed node.
func RenameInHeld(value []byte, from, to string) ([]byte, error) {
	r := wire.NewReader(value, heldVersion)
	port := r.Text()
	if r.Err() != nil {
		return nil, r.Err()
	}
	rest := value[len(wire.String([]byte{heldVersion}, port)):]
	return append(wire.String([]byte{heldVersion}, RenameInPort(port, from, to)), rest...), nil
}

// RenameInPort returns a port's name once a node is renamed.
func RenameInPort(port, from, to string) string {
	if node, _, _ := strings.Cut(port, "."); node == from {
		return to + port[len(from):]
	}
	return port
}

// IndexEntries returns the entries that indexes have for one of the space Keyed, which CheckEntry has passed.
func IndexEntries(key, value []byte) (entries []store.Change) {
	node, rest, _ := store.CutNode(key)
	state, _ := store.ParseKeyState(value, nil)
	for clock, time := range timesOf(&state) {
		if time != record.EndOfTime {
			entry := store.AppendTime(append(store.Timers.Of(string(node)), byte(clock)), time)
			entries = append(entries, store.Change{Key: append(entry, rest[1:]...), Value: indexed})
		}
	}
	return entries
}

// CheckEntry returns an error if a stored entry cannot be read. known is false for a space that is not the engine's.
func CheckEntry(space store.Space, rest, value []byte) (known bool, err error) {
	wellKeyed := true
	switch space {
	case store.Watermarks:
		err = new(newInputClock("")).parse(value)
	case store.Sequences:
		err = new(decode.History).Restore(stream.Pages{string(rest): value})
	case store.SeenIDs:
		_, err = ParseSeen(value)
	case store.SeenOrder, store.Timers:
		_, err = wire.Body(value, indexed[0])
		wellKeyed = len(rest) > 8
	case store.Held:
		err = new(heldRecord).parse(value)
		wellKeyed = len(rest) == 8+2+8
	case store.Collections:
		if _, _, value, err = ParseCollection(rest, value); err == nil && len(value) > 0 {
			err = abi.CheckStored(value)
		}
	case store.Keyed:
		var state store.KeyState
		state, err = store.ParseKeyState(value, nil)
		for i := 0; i < len(state.Values) && err == nil; i++ {
			err = abi.CheckStored(state.Values[i])
		}
		wellKeyed = len(rest) > 0 && rest[0] == store.Group(rest[1:])
	default:
		return false, nil
	}
	if err == nil && !wellKeyed {
		err = wire.ErrMalformed
	}
	return true, err
}
