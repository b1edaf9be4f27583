package engine

import (
	"cmp"
	"slices"

	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// The engine indexes keys by two more clocks than the ABI has. expiryClock is the event time at which state_ttl clears
// a key, and silenceClock the wall-clock time of the next check of its silence.
const (
	expiryClock record.TimerClock = iota + 2
	silenceClock
	clocks
)

// indexed is the value of every entry in an index: just its version.
var indexed = []byte{1}

// A timerIndex orders a table's keys by their earliest time on one clock. The store holds the whole index as of the
// last commit, so a key with a timer need not stay in memory.
type timerIndex struct {
	prefix []byte
	cached schedule
	// storedFrom is a lower bound on the times of the keys that are not cached, or EndOfTime if there are none.
	storedFrom int64
	buf        []byte
}

func (x *timerIndex) open(s store.Reader, node string, clock record.TimerClock) error {
	x.prefix, x.storedFrom = slices.Clip(append(store.Timers.Of(node), byte(clock))), record.EndOfTime
	key, _, err := store.First(s, store.Prefix(x.prefix))
	if key != nil {
		x.storedFrom, _, _ = store.CutTime(key[len(x.prefix):]) // One that is malformed fails when it is due.
	}
	return err
}

// timesOf returns a state's first time on each clock, or EndOfTime. Only a key with no timers can expire.
func timesOf(s *store.KeyState) [clocks]int64 {
	times := [clocks]int64{record.EndOfTime, record.EndOfTime, record.EndOfTime, record.EndOfTime}
	for _, t := range s.Timers {
		if t.Clock < expiryClock {
			times[t.Clock] = min(times[t.Clock], t.Time, record.EndOfTime-1)
		}
	}
	if s.Expires != 0 && len(s.Timers) == 0 {
		times[expiryClock] = s.Expires
	}
	if s.Clock.Due != 0 {
		times[silenceClock] = s.Clock.Due
	}
	return times
}

// times is timesOf for an entry.
func (t *table) times(e *entry) (times [clocks]int64) {
	for clock := range clocks {
		times[clock] = t.timers[clock].cached.time(e.id)
	}
	return times
}

// due reports whether an entry's time on a clock is at or before until.
func (t *table) due(e *entry, clock record.TimerClock, until int64) bool {
	return t.timers[clock].cached.time(e.id) <= min(until, record.EndOfTime-1)
}

// next returns a lower bound on all times in the index, or EndOfTime if it is empty.
func (x *timerIndex) next() int64 { return min(x.storedFrom, x.cached.least()) }

// firstFrom returns the first time on a clock that is not before from, or EndOfTime.
func (t *table) firstFrom(clock record.TimerClock, from int64) (int64, error) {
	x := &t.timers[clock]
	first := x.cached.leastFrom(from)
	if x.storedFrom >= first {
		return first, nil
	}
	stored := record.EndOfTime
	r := store.Range{From: store.AppendTime(x.prefix, max(x.storedFrom, from)), To: store.Prefix(x.prefix).To}
	err := t.cache.store.Scan(r, func(entry, _ []byte) bool {
		time, key, _ := store.CutTime(entry[len(x.prefix):]) // One that is malformed fails when it is due.
		if time < first && t.has(key) {
			return true // The cached entry is more recent.
		}
		stored = time
		return false
	})
	if err == nil && x.storedFrom >= from {
		x.storedFrom = stored
	}
	return min(first, stored), err
}

// eachDue visits each entry that is due on a clock, maxWakes at a time. Entries that are not cached are loaded
// part by part. One that is still due after its visit, and is evicted, may be visited again.
func (t *table) eachDue(clock record.TimerClock, until int64, visit func([]*entry) error) error {
	x := &t.timers[clock]
	if until = min(until, record.EndOfTime-1); x.next() > until {
		return nil
	}
	var entries []*entry
	visitPart := func() error {
		if err := visit(entries); err != nil || t.afterVisit == nil {
			return err
		}
		return t.afterVisit()
	}
	for ids := range slices.Chunk(x.cached.due(until), maxWakes) {
		entries = entries[:0]
		for _, id := range ids {
			if x.cached.time(id) <= until { // Otherwise it has been evicted, and has its turn below.
				entries = append(entries, t.pool.at(id))
			}
		}
		if err := visitPart(); err != nil {
			return err
		}
	}
	// Entries that are evicted meanwhile lower storedFrom again.
	next := x.storedFrom
	x.storedFrom = record.EndOfTime
	for from := store.AppendTime(x.prefix, next); next <= until; {
		var err error
		if entries, from, err = t.loadDue(x, entries[:0], from, until); err != nil {
			return err
		}
		if next = record.EndOfTime; from != nil {
			next, _, _ = store.CutTime(from[len(x.prefix):])
		}
		if err := visitPart(); err != nil {
			return err
		}
	}
	x.storedFrom = min(x.storedFrom, next)
	return nil
}

// loadDue loads up to maxWakes due keys that are not cached, and appends their entries. It returns the index key to
// continue from, or nil after the last.
func (t *table) loadDue(
	x *timerIndex, entries []*entry, from []byte, until int64,
) (_ []*entry, next []byte, err error) {
	var malformed error
	err = t.cache.store.Scan(store.Range{From: from, To: store.Prefix(x.prefix).To}, func(entry, _ []byte) bool {
		time, key, ok := store.CutTime(entry[len(x.prefix):])
		if !ok {
			malformed = wire.ErrMalformed
		}
		if !ok || time > until || len(entries) == maxWakes {
			next = append(next, entry...)
			return false
		}
		if e, added := t.reserve(key); added {
			entries = append(entries, e)
		}
		return true
	})
	if err = cmp.Or(err, malformed); err != nil {
		return nil, nil, err
	}
	return entries, next, t.fetch()
}

// evict takes an entry out of the cached part of the index.
func (x *timerIndex) evict(e *entry) {
	x.storedFrom = min(x.storedFrom, x.cached.time(e.id))
	x.cached.set(e.id, record.EndOfTime)
}

// cut appends the changes that move an entry in the stored index from the time old to its present time.
func (x *timerIndex) cut(changes []store.Change, copies *slab, e *entry, old int64) []store.Change {
	now := x.cached.time(e.id)
	if old == now {
		return changes
	}
	key := func(at int64) []byte {
		x.buf = append(store.AppendTime(append(x.buf[:0], x.prefix...), at), e.key()...)
		return copies.copy(x.buf)
	}
	if old != record.EndOfTime {
		changes = append(changes, store.Change{Key: key(old)})
	}
	if now != record.EndOfTime {
		changes = append(changes, store.Change{Key: key(now), Value: indexed})
	}
	return changes
}
