package outbox

import (
	"maps"
	"slices"

	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// A LetterUpdate is the part of a commit that adds and removes dead letters.
type LetterUpdate struct {
	Changes []store.Change
	// Dropped counts the letters that go to make room, and Victim is the last of them.
	Dropped int64
	Victim  *store.DeadLetter

	from    *Letters
	next    totals
	written sources
	added   []indexEntry
	// undone has what the failed tries before it had added.
	undone map[indexEntry]bool
	// removed has the letters that leave the store, by number.
	removed map[uint64]removal
}

type removal struct {
	indexEntry
	late, dropped bool
}

func (l *Letters) begin() *LetterUpdate {
	return &LetterUpdate{
		from: l, next: l.totals.clone(), written: sources{}, undone: map[indexEntry]bool{},
		removed: map[uint64]removal{},
	}
}

// enter counts a letter, and returns its index entry.
func (u *LetterUpdate) enter(number uint64, size int64, letter *store.DeadLetter) indexEntry {
	source := u.from.sources.of(letter, u.written)
	u.written[source] += size
	u.next.bytes[letter.Node] += size
	return indexEntry{letter.Node, rank(u.from.sources[source]+u.written[source], u.from.limit), number, size}
}

func (u *LetterUpdate) remove(r removal) {
	u.Changes, u.removed[r.number] = append(u.Changes, r.removal()...), r
	u.uncount(r)
}

func (u *LetterUpdate) uncount(r removal) {
	u.next.count(r.node, r.late, -1)
	if u.next.bytes[r.node] -= r.size; r.dropped {
		u.Dropped++
	}
}

// isLate reads a letter only if its node has both late records and others. value is nil for one that is stored.
func (u *LetterUpdate) isLate(e indexEntry, value []byte) (late bool, err error) {
	if c := u.next.counts[e.node]; c.Late == 0 || c.Late == c.Records {
		return c.Late > 0, nil
	}
	key := store.DeadLetterKey(e.number)
	if value == nil {
		if value, err = u.from.store.Get(key); value == nil {
			return false, err
		}
	}
	_, letter, err := store.ParseDeadLetter(key, value)
	return err == nil && letter.Late(), err
}

func (u *LetterUpdate) removeNumber(number uint64) error {
	if _, gone := u.removed[number]; gone {
		return nil
	}
	key := store.DeadLetterKey(number)
	value, err := u.from.store.Get(key)
	if value == nil {
		return err
	}
	_, letter, err := store.ParseDeadLetter(key, value)
	if err != nil {
		return err
	}
	e := indexEntry{node: letter.Node, number: number}
	if number <= u.from.totals.through {
		if e, err = e.find(u.from.store); err != nil {
			return err
		}
	}
	u.remove(removal{indexEntry: e, late: letter.Late()})
	return nil
}

// drop makes room for so many bytes. A new letter that has to go is taken out of values, and never written.
func (u *LetterUpdate) drop(excess int64, values map[uint64][]byte) (err error) {
	nodes, doomed := slices.Sorted(maps.Keys(u.next.bytes)), map[string][]indexEntry{}
	var last indexEntry
	var victim []byte
	for ; excess > 0; excess -= last.size {
		node := u.next.largest(nodes)
		if _, listed := doomed[node]; !listed {
			if doomed[node], err = u.firstToGo(node, excess); err != nil {
				return err
			}
		}
		if len(doomed[node]) == 0 {
			return wire.ErrMalformed // The totals count letters that the index lacks.
		}
		last, doomed[node] = doomed[node][0], doomed[node][1:]
		victim = values[last.number]
		r := removal{indexEntry: last, dropped: true}
		if r.late, err = u.isLate(last, victim); err != nil {
			return err
		}
		if delete(values, last.number); victim == nil {
			u.remove(r)
		} else {
			u.uncount(r)
		}
	}
	key := store.DeadLetterKey(last.number)
	if victim == nil {
		victim, err = u.from.store.Get(key)
	}
	if victim != nil {
		_, u.Victim, err = store.ParseDeadLetter(key, victim)
	}
	return err
}

// firstToGo lists a node's letters in the order of dropping, as far as so many bytes at least.
func (u *LetterUpdate) firstToGo(node string, size int64) (list []indexEntry, err error) {
	err = eachIndexed(u.from.store, node, func(e indexEntry) bool {
		if _, gone := u.removed[e.number]; !gone && e.number <= u.from.totals.through {
			list, size = append(list, e), size-e.size
		}
		return size > 0
	})
	for _, e := range u.added {
		if e.node == node {
			list = append(list, e)
		}
	}
	slices.SortFunc(list, indexEntry.compare)
	return list, err
}
