package outbox

import "github.com/brume-edge/brume/host/internal/store"

// Skip appends the change, if one is needed, after which an output's next record has a Seq above past. Its queue must not be open.
func Skip(changes []store.Change, s store.Reader, output string, past uint64) ([]store.Change, error) {
	q, err := Open(s, Options{Output: output})
	if err != nil || q.Last() >= past {
		return changes, err
	}
	q.cursor.reserved = past
	return append(changes, store.Change{Key: q.cursorKey, Value: q.cursor.encode()}), nil
}
