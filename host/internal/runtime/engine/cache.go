package engine

import "github.com/brume-edge/brume/host/internal/state/store"

// A cache holds the keyed state in use by all nodes, within one memory budget. An entry can be evicted only after its
// last change is committed.
type cache struct {
	store  store.Reader
	tables []*table

	budget, size, dirty int64
	// stuck is the size at which trim last found nothing to evict. It waits for growth or a commit to try again.
	stuck int64
	// cuts counts the calls of Cut, and stored those that are committed.
	cuts, stored uint32
	// pinned says that entries are in use, and must not be evicted.
	pinned bool
	// hand is the block of entries that trim looks at next.
	hand struct{ table, block int }
	// evicted remembers the keys that were evicted, so that a new key seldom needs a read from the store.
	evicted filter
	// prefetched only keeps the compiler from optimising away the reads in prefetch.
	prefetched uint64
}

// The filter takes 1/filterShare of the budget, up to a size that serves a hundred million keys.
const filterShare, maxFilter = 32, 128 << 20

func (c *cache) noteEvicted(hash uint64) {
	if c.evicted == nil {
		c.evicted = make(filter, min(c.budget/filterShare, maxFilter)/8+1)
		c.size += 8 * int64(len(c.evicted))
	}
	c.evicted.add(hash)
}

// prefetch loads the filter's words for some keys into the CPU's cache.
func (c *cache) prefetch(hashes []uint64) {
	if c.evicted == nil {
		return
	}
	for _, hash := range hashes {
		word, _ := c.evicted.locate(hash)
		c.prefetched += *word
	}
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

// trim evicts entries until a sixteenth of the budget is free. It uses the clock algorithm: an entry that was used
// since the last round gets a second chance.
func (c *cache) trim() {
	if c.pinned || c.size <= max(c.budget, c.stuck+c.budget/4) {
		return
	}
	round := len(c.tables)
	for _, t := range c.tables {
		round += len(t.pool.blocks)
	}
	for range 2 * round {
		if c.size <= c.budget-c.budget/16 {
			return
		}
		t := c.tables[c.hand.table]
		if c.hand.block == len(t.pool.blocks) {
			c.hand.table, c.hand.block = (c.hand.table+1)%len(c.tables), 0
			continue
		}
		unused := make([]*entry, 0, blockSize)
		for e := range t.pool.blocks[c.hand.block].all {
			switch {
			case e.dirty || e.cut == c.cuts && c.stored != c.cuts:
			case e.used:
				e.used = false
			default:
				unused = append(unused, e)
			}
		}
		t.evict(unused)
		c.hand.block++
	}
	c.stuck = c.size
}
