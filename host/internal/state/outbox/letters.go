package outbox

import (
	"slices"

	"github.com/brume-edge/brume/host/internal/state/store"
)

const (
	// maxShrink is how many bytes more than it adds one commit drops, after the limit has been lowered.
	maxShrink = 4 << 20
	// lettersAtOnce bounds the letters in one commit of Index or Discard.
	lettersAtOnce = 1 << 14
)

// Letters keeps the dead letters in a store within a limit. Past that it drops from the node that has
// the most: the letters of the highest rank, oldest first. So a source that floods loses its own.
type Letters struct {
	store store.Reader
	limit int64
	// Last is the number of the newest.
	Last uint64
	// Dropped counts those that had to go.
	Dropped int64

	totals  totals
	sources sources
	// unsure is the last update until it is Committed. A commit that fails may have been stored all the same.
	unsure *LetterUpdate
}

// OpenLetters reads two entries, however many letters the store has, unless some are not counted yet, as after an
// import.
func OpenLetters(s store.Reader, limit int64) (*Letters, error) {
	t, err := readTotals(s)
	if err != nil {
		return nil, err
	}
	l := &Letters{store: s, limit: limit, Last: t.through, totals: t, sources: sources{}}
	all := store.Prefix(store.DeadLetters.Key())
	all.Reverse = true
	key, value, err := store.First(s, all)
	if key != nil {
		var newest uint64
		newest, _, err = store.ParseDeadLetter(key, value)
		l.Last = max(l.Last, newest)
	}
	if err == nil && t.counted < l.Last {
		l.totals.counted = l.Last
		err = EachLetter(s, t.counted, func(_ uint64, _ int64, letter *store.DeadLetter) bool {
			l.totals.count(letter.Node, letter.Late(), 1)
			return true
		})
	}
	return l, err
}

// Counts returns the number of letters of each node that has any. The map is never changed.
func (l *Letters) Counts() map[string]Count { return l.totals.counts }

// Bytes returns the size of the letters that are indexed.
func (l *Letters) Bytes() int64 { return l.totals.sum() }

// EachLetter visits the dead letters after a number, in order, until visit returns
// false. A letter is valid only during the visit.
func EachLetter(
	s store.Reader, after uint64, visit func(number uint64, size int64, letter *store.DeadLetter) bool,
) error {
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

// Index commits index entries for the letters that have none, as after an import. It must come before an Update that
// adds any.
func (l *Letters) Index(commit func([]store.Change) error) error {
	for l.totals.through < l.Last {
		u := l.begin()
		u.next.through = l.Last
		err := EachLetter(l.store, l.totals.through, func(number uint64, size int64, letter *store.DeadLetter) bool {
			if u.Changes = append(u.Changes, u.enter(number, size, letter).change()); len(u.Changes) == lettersAtOnce {
				u.next.through = number
			}
			return len(u.Changes) < lettersAtOnce
		})
		if err == nil {
			err = commit(append(u.Changes, u.next.change()))
		}
		if err != nil {
			return err
		}
		l.Committed(u)
	}
	return nil
}

// Discard removes the letters with some numbers, in commits of a bounded size.
func (l *Letters) Discard(numbers []uint64, commit func([]store.Change) error) error {
	for some := range slices.Chunk(numbers, lettersAtOnce) {
		u, err := l.Update(some, nil)
		if err == nil {
			err = commit(u.Changes)
		}
		if err != nil {
			return err
		}
		l.Committed(u)
	}
	return nil
}

// Update works out the changes that remove the letters with some numbers, and add others in their stored
// form. Nothing changes until Committed. If the commit fails, the next Update must remove and add at least the same.
func (l *Letters) Update(remove []uint64, add [][]byte) (*LetterUpdate, error) {
	u := l.begin()
	if failed := l.unsure; failed != nil {
		u.undone = failed.undone
		for _, e := range failed.added {
			u.undone[e] = true
		}
		for e := range u.undone {
			u.Changes = append(u.Changes, e.removal()...)
		}
		for _, r := range failed.removed {
			u.remove(r)
		}
	}
	for _, number := range remove {
		if err := u.removeNumber(number); err != nil {
			return nil, err
		}
	}
	before, values := u.next.sum(), make(map[uint64][]byte, len(add))
	for _, value := range add {
		u.next.through++
		_, letter, err := store.ParseDeadLetter(store.DeadLetterKey(u.next.through), value)
		if err != nil {
			return nil, err
		}
		u.next.counted = u.next.through
		u.next.count(letter.Node, letter.Late(), 1)
		u.added, values[u.next.through] = append(u.added, u.enter(u.next.through, int64(len(value)), letter)), value
	}
	if after := u.next.sum(); len(add) > 0 && after > l.limit {
		if err := u.drop(min(after-l.limit, after-before+maxShrink), values); err != nil {
			return nil, err
		}
	}
	for _, e := range u.added {
		if value := values[e.number]; value != nil {
			u.Changes = append(u.Changes, e.change(), store.Change{Key: store.DeadLetterKey(e.number), Value: value})
		}
	}
	u.Changes, l.unsure = append(u.Changes, u.next.change()), u
	return u, nil
}

// Committed says that the store holds an update.
func (l *Letters) Committed(u *LetterUpdate) {
	l.totals, l.Last, l.Dropped, l.unsure = u.next, max(l.Last, u.next.through), l.Dropped+u.Dropped, nil
	for source, size := range u.written {
		l.sources[source] += size
	}
}
