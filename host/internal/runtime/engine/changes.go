package engine

import (
	"slices"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// A change is a dirty entry, with the times under which the store's timer indexes still list it.
type change struct {
	entry   *entry
	indexed [clocks]int64
}

// commitOverhead is about what committing an entry takes in memory besides its size.
const commitOverhead = 192

// touch marks an entry as dirty. Call it before changing the entry.
func (t *table) touch(e *entry) {
	if !e.dirty {
		e.dirty, t.changed = true, append(t.changed, change{e, t.times(e)})
		t.cache.dirty += commitOverhead + e.size()
	}
}

// mostChanges is an upper bound on the changes that cut appends, so that their list is allocated once.
func (t *table) mostChanges() (n int) {
	for _, c := range t.changed {
		n++
		for clock, now := range t.times(c.entry) {
			if old := c.indexed[clock]; old != now && max(old, now) == record.EndOfTime {
				n++
			} else if old != now {
				n += 2
			}
		}
	}
	return n
}

func (t *table) cut(changes []store.Change) []store.Change {
	var copies slab
	changes = slices.Grow(changes, t.mostChanges())
	for _, c := range t.changed {
		e := c.entry
		e.dirty, e.cut = false, t.cache.cuts
		for clock, old := range c.indexed {
			changes = t.timers[clock].cut(changes, &copies, e, old)
		}
		var value []byte
		if len(e.state()) > 0 {
			value, e.frozen = slices.Clip(e.state()), true
		}
		if value != nil || e.stored {
			changes = append(changes, store.Change{Key: t.storeKey(&copies, e), Value: value})
		}
		e.stored = value != nil
	}
	clear(t.changed)
	if t.changed = t.changed[:0]; cap(t.changed) > 2*t.directory.count {
		t.changed = nil
	}
	return changes
}
