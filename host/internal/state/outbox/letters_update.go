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
	dropped bool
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

func (u *LetterUpdate) remove(e indexEntry, dropped bool) {
	u.Changes, u.removed[e.number] = append(u.Changes, e.removal()...), removal{e, dropped}
	if u.next.bytes[e.node] -= e.size; dropped {
		u.Dropped++
	}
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
	u.remove(e, false)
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
		if victim = values[last.number]; victim == nil {
			u.remove(last, true)
		} else {
			delete(values, last.number)
			u.next.bytes[node], u.Dropped = u.next.bytes[node]-last.size, u.Dropped+1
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
