package store

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/brume-edge/brume/host/internal/base/wire"
)

// A step whose changes do not fit in memory is committed in parts. Each part also stores, in the space Undo, the values
// that it replaces. The step's last commit removes those. So a store that has any holds half of a step, and RollBack
// takes it back to the last whole commit. These are ordinary entries, and so work on every kind of store.

const (
	undoVersion = 1
	// undoSize is about the length of one entry, and rollBackSize that of one commit of RollBack.
	undoSize, rollBackSize = 64 << 10, 1 << 20
)

// An UndoLog numbers the entries of one step. Its zero value has none.
type UndoLog struct{ entries uint64 }

func undoKey(number uint64) []byte { return binary.BigEndian.AppendUint64(Undo.Key(), number) }

// Part returns the changes of a part, followed by the entries that undo them.
func (u *UndoLog) Part(s Reader, changes []Change) ([]Change, error) {
	keys, found := make([][]byte, len(changes)), make([]bool, len(changes))
	for i, c := range changes {
		keys[i] = c.Key
	}
	var entry []byte
	end := func() {
		if entry != nil {
			changes, entry = append(changes, Change{Key: undoKey(u.entries), Value: entry}), nil
			u.entries++
		}
	}
	add := func(key, value []byte) {
		if entry == nil {
			entry = append(make([]byte, 0, undoSize+undoSize/8), undoVersion)
		}
		if entry = wire.Bytes(wire.Bytes(entry, key), value); len(entry) >= undoSize {
			end()
		}
	}
	err := GetAll(s, keys, func(i int, value []byte) error {
		add(keys[i], value)
		found[i] = true
		return nil
	})
	for i, key := range keys {
		if !found[i] {
			add(key, nil)
		}
	}
	end()
	return changes, err
}

// Finish appends the changes that make the parts so far final.
func (u *UndoLog) Finish(changes []Change) []Change {
	for ; u.entries > 0; u.entries-- {
		changes = append(changes, Change{Key: undoKey(u.entries - 1)})
	}
	return changes
}

// Unfinished reports whether a store holds half of a step.
func Unfinished(s Reader) (bool, error) {
	key, _, err := First(s, Prefix(Undo.Key()))
	return key != nil, err
}

// RollBack undoes the parts of a step that was not finished, if there are any. It may itself be cut short.
func RollBack(s Reader, commit func([]Change) error) error {
	for left := (Range{From: Undo.Key(), To: Prefix(Undo.Key()).To, Reverse: true}); ; {
		var changes []Change
		var size int
		var malformed error
		err := s.Scan(left, func(key, value []byte) bool {
			left.To, size = bytes.Clone(key), size+len(value)
			changes, malformed = appendUndo(append(changes, Change{Key: left.To}), slices.Clone(value))
			return malformed == nil && size < rollBackSize
		})
		if err = cmp.Or(err, malformed); err != nil || changes == nil {
			return err
		}
		if err := commit(changes); err != nil {
			return err
		}
	}
}

// CheckUndo says why an entry of the space Undo cannot be read, if it can't.
func CheckUndo(value []byte) error {
	_, err := appendUndo(nil, value)
	return err
}

func appendUndo(changes []Change, entry []byte) ([]Change, error) {
	r := wire.NewReader(entry, undoVersion)
	for r.More() {
		changes = append(changes, Change{Key: r.Bytes(), Value: r.Bytes()})
	}
	return changes, r.Err()
}
