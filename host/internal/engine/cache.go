package engine

import "github.com/brume-edge/brume/host/internal/store"

// A cache holds the keyed state that is in use, for all nodes, within one budget.
// An entry can leave only when the store has its last change.
type cache struct {
	store  store.Reader
	draft  *store.Draft
	tables []*table

	budget, size, dirty int64
	// stuck is the size at which trim last found nothing more to drop.
	stuck int64
	// cuts counts the calls of Cut, and stored those that are committed.
	cuts, stored uint32
}

func (c *cache) cut(changes []store.Change) []store.Change {
	c.cuts++
	c.dirty = 0
	for _, t := range c.tables {
		changes = t.cut(changes)
	}
	return changes
}

func (c *cache) committed() {
	c.stored, c.stuck = c.cuts, 0
	c.trim()
}

// trim drops entries until a quarter of the budget is free. One that was used
// since the last look gets a second chance.
func (c *cache) trim() {
	if c.size <= max(c.budget, c.stuck+c.budget/4) {
		return
	}
	for range 2 {
		for _, t := range c.tables {
			for _, e := range t.entries {
				switch {
				case c.size <= c.budget/4*3:
					return
				case e.dirty || e.unsettled(c):
				case e.used:
					e.used = false
				default:
					t.evict(e)
				}
			}
		}
	}
	c.stuck = c.size
}
