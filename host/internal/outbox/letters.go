package outbox

import (
	"bytes"

	"github.com/brume-edge/brume/host/internal/store"
)

// Letters keeps the dead letters in a store within a limit, past which the oldest go.
// It is a value: a commit that fails simply doesn't keep the changed copy.
type Letters struct {
	store store.Reader
	limit int64
	// Last is the number of the newest.
	Last         uint64
	Count, Bytes int64
	// Dropped counts those that had to go.
	Dropped int64
}

// OpenLetters finds the dead letters in a store.
func OpenLetters(s store.Reader, limit int64) (Letters, error) {
	l := Letters{store: s, limit: limit}
	err := EachLetter(s, 0, func(number uint64, size int64, _ *store.DeadLetter) bool {
		l.Last, l.Count, l.Bytes = number, l.Count+1, l.Bytes+size
		return true
	})
	return l, err
}

// EachLetter visits the dead letters after a number, in order, until visit returns
// false. A letter is valid only during the visit.
func EachLetter(s store.Reader, after uint64, visit func(number uint64, size int64, letter *store.DeadLetter) bool) error {
	r := store.Prefix(store.DeadLetters.Key())
	r.From = store.DeadLetterKey(after + 1)
	var failure error
	err := s.Scan(r, func(key, value []byte) bool {
		number, letter, err := store.ParseDeadLetter(key, value)
		failure = err
		return err == nil && visit(number, int64(len(value)), letter)
	})
	if err != nil {
		return err
	}
	return failure
}

// Update appends the changes that remove the letters with some numbers and add
// others in their stored form. It returns the Letters as they are after that commit.
func (l Letters) Update(changes []store.Change, remove []uint64, add [][]byte) ([]store.Change, Letters, error) {
	gone := map[string]bool{}
	drop := func(key []byte, size int) {
		gone[string(key)] = true
		changes, l.Count, l.Bytes = append(changes, store.Change{Key: key}), l.Count-1, l.Bytes-int64(size)
	}
	for _, number := range remove {
		key := store.DeadLetterKey(number)
		value, err := l.store.Get(key)
		if err != nil {
			return nil, l, err
		}
		if value != nil {
			drop(key, len(value))
		}
	}
	for _, value := range add {
		l.Count, l.Bytes = l.Count+1, l.Bytes+int64(len(value))
	}
	if len(add) > 0 && l.Bytes > l.limit {
		err := l.store.Scan(store.Prefix(store.DeadLetters.Key()), func(key, value []byte) bool {
			if !gone[string(key)] {
				drop(bytes.Clone(key), len(value))
				l.Dropped++
			}
			return l.Bytes > l.limit
		})
		if err != nil {
			return nil, l, err
		}
	}
	for i, value := range add {
		if l.Last++; l.Bytes > l.limit && i < len(add)-1 {
			l.Count, l.Bytes, l.Dropped = l.Count-1, l.Bytes-int64(len(value)), l.Dropped+1
		} else {
			changes = append(changes, store.Change{Key: store.DeadLetterKey(l.Last), Value: value})
		}
	}
	return changes, l, nil
}
