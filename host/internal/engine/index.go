package engine

import (
	"container/heap"

	"github.com/brume-edge/brume/host/internal/abi"
	"github.com/brume-edge/brume/host/internal/record"
	"github.com/brume-edge/brume/host/internal/store"
	"github.com/brume-edge/brume/host/internal/wire"
)

// expiryClock orders the keys by when state_ttl ends them, beside the ABI's two clocks.
const (
	expiryClock abi.Clock = 2
	clocks                = expiryClock + 1
)

// indexed is the value of every entry in an index: just its version.
var indexed = []byte{1}

// A timerIndex orders a table's keys by their first time on one clock. Those in the cache
// are in a heap. The store has them all as of the last commit, so a key with a timer need not stay in memory.
type timerIndex struct {
	clock  abi.Clock
	prefix []byte
	heap   []waiter
	// cold is at or before the time of every key that is only in the store; EndOfTime if there is none.
	cold int64
}

type waiter struct {
	time  int64
	entry *entry
}

// An indexing says where an entry is in each clock's index.
type indexing struct {
	// stored is its time in the store's index, as of its last cut.
	stored [clocks]int64
	// place is 1 + its place in the heap, or 0.
	place [clocks]int32
}

// first returns the entry's time on a clock, or EndOfTime.
func (e *entry) first(clock abi.Clock) int64 {
	if clock == expiryClock {
		return e.expiry()
	}
	return e.earliest(clock)
}

func (x *timerIndex) Len() int           { return len(x.heap) }
func (x *timerIndex) Less(i, j int) bool { return x.heap[i].time < x.heap[j].time }

func (x *timerIndex) Swap(i, j int) {
	x.heap[i], x.heap[j] = x.heap[j], x.heap[i]
	x.heap[i].entry.index.place[x.clock], x.heap[j].entry.index.place[x.clock] = int32(i+1), int32(j+1)
}

// Push and Pop complete heap.Interface. move does their work itself, which spares an allocation.
func (x *timerIndex) Push(any) {}
func (x *timerIndex) Pop() any { return nil }

// move gives a cached entry another time. EndOfTime takes it out.
func (x *timerIndex) move(e *entry, t int64) {
	i, last := int(e.index.place[x.clock])-1, len(x.heap)-1
	switch {
	case i < 0 && t == record.EndOfTime, i >= 0 && x.heap[i].time == t:
		return
	case i < 0:
		i, x.heap = last+1, append(x.heap, waiter{t, e})
		e.index.place[x.clock] = int32(i + 1)
	case t == record.EndOfTime:
		x.Swap(i, last)
		x.heap[last], e.index.place[x.clock] = waiter{}, 0
		if x.heap = x.heap[:last]; i == last {
			return
		}
	default:
		x.heap[i].time = t
	}
	heap.Fix(x, i)
}

// next is at or before the first time of all; EndOfTime if there is none.
func (x *timerIndex) next() int64 {
	if len(x.heap) == 0 {
		return x.cold
	}
	return min(x.cold, x.heap[0].time)
}

// due returns the entries whose time is at or before until, which it first brings into the cache.
func (t *table) due(clock abi.Clock, until int64) (entries []*entry, err error) {
	x := &t.timers[clock]
	if until = min(until, record.EndOfTime-1); x.next() > until {
		return nil, nil
	}
	for from := store.AppendTime(x.prefix, x.cold); x.cold <= until; {
		var keys [][]byte
		if keys, from, err = x.warm(t.cache.store, from, until); err != nil {
			return nil, err
		}
		if _, err := t.getAll(keys); err != nil {
			return nil, err
		}
	}
	var collect func(i int)
	collect = func(i int) {
		if i < len(x.heap) && x.heap[i].time <= until {
			entries = append(entries, x.heap[i].entry)
			collect(2*i + 1)
			collect(2*i + 2)
		}
	}
	collect(0)
	return entries, nil
}

// warm reads some due keys from the store's index, and moves cold to the entry after them, which it returns.
func (x *timerIndex) warm(s store.Reader, from []byte, until int64) (keys [][]byte, next []byte, err error) {
	x.cold = record.EndOfTime
	sound := true
	err = s.Scan(store.Range{From: from, To: store.Prefix(x.prefix).To}, func(entry, _ []byte) bool {
		t, key, ok := store.CutTime(entry[len(x.prefix):])
		if sound = ok; !ok || t > until || len(keys) == maxWakes {
			x.cold, next = t, append(next, entry...)
			return false
		}
		keys = append(keys, append([]byte{}, key...))
		return true
	})
	if err == nil && !sound {
		err = wire.ErrMalformed
	}
	return keys, next, err
}

// reindex follows a change to an entry's timers or expiry.
func (t *table) reindex(e *entry) {
	for clock := range clocks {
		t.timers[clock].move(e, e.first(clock))
	}
}

// evict takes an entry out of the cache. The store has its last change.
func (t *table) evict(e *entry) {
	for clock := range clocks {
		x := &t.timers[clock]
		x.cold = min(x.cold, e.first(clock))
		x.move(e, record.EndOfTime)
	}
	delete(t.entries, string(e.key))
	t.cache.size -= e.size
	t.whole = t.whole && !e.stored
}

// cutIndex appends the changes that bring the store's index up to date with an entry.
func (t *table) cutIndex(changes []store.Change, e *entry) []store.Change {
	for clock := range clocks {
		old, now, prefix := e.index.stored[clock], e.first(clock), t.timers[clock].prefix
		key := func(at int64) []byte {
			return append(store.AppendTime(append(make([]byte, 0, len(prefix)+8+len(e.key)), prefix...), at), e.key...)
		}
		if old != now && old != record.EndOfTime {
			changes = append(changes, store.Change{Key: key(old)})
		}
		if old != now && now != record.EndOfTime {
			changes = append(changes, store.Change{Key: key(now), Value: indexed})
		}
		e.index.stored[clock] = now
	}
	return changes
}
