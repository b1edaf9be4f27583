package outbox

import (
	"bytes"
	"slices"

	"github.com/brume-edge/brume/host/internal/state/store"
)

// Passing fills b with the records of the last Cut if, after t, nothing is ahead of them. They may then skip the store.
func (q *Queue) Passing(t Trim, b *Buffer) error {
	b.reset()
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.Eager || q.staged != nil || t.head.records < q.committed.records {
		return nil
	}
	for _, c := range q.sealed[:q.cut] {
		if err := b.add(c.value, 0, q.runs.Of(c.end.seq)); err != nil {
			return err
		}
	}
	return nil
}

// Bypass makes a commit's changes, and its Trim, count those records as delivered instead of storing them.
// It returns new changes, as the commit may have to be tried again.
func (q *Queue) Bypass(t *Trim, changes []store.Change) []store.Change {
	q.mu.Lock()
	defer q.mu.Unlock()
	t.head = q.sealed[q.cut-1].end
	t.cursor.through = t.head.seq
	changes = slices.DeleteFunc(slices.Clone(changes), func(c store.Change) bool {
		return c.Value != nil && bytes.HasPrefix(c.Key, q.prefix)
	})
	return append(changes, store.Change{Key: q.cursorKey, Value: t.cursor.encode()})
}

// Bypassed takes the place of Committed after a Bypass.
func (q *Queue) Bypassed() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.committed = q.sealed[q.cut-1].end
	q.head, q.cursor.through = q.committed, q.committed.seq
	q.sealed, q.cut = slices.Clone(q.sealed[q.cut:]), 0
}
