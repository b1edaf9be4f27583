package lsm

import (
	"container/list"
	"sync"
)

// The caches are shared by all of the process's stores, so that the bounds hold however many there are.
// Indexes and filters have their own, since each spares many reads. Theirs is enough for ten million keys.
var dataCache, indexCache = newCache(4 << 20), newCache(24 << 20)

// A cache holds the blocks that were used last.
type cache struct {
	mu           sync.Mutex
	budget, size int64
	places       map[blockID]*list.Element
	byUse        list.List // of cached
}

type blockID struct {
	table  *table
	offset int64
}

type cached struct {
	id    blockID
	block *block
}

func newCache(budget int64) *cache {
	return &cache{budget: budget, places: map[blockID]*list.Element{}}
}

func (c *cache) get(id blockID) *block {
	c.mu.Lock()
	defer c.mu.Unlock()
	place := c.places[id]
	if place == nil {
		return nil
	}
	c.byUse.MoveToFront(place)
	return place.Value.(cached).block
}

func (c *cache) put(id blockID, b *block) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.places[id] != nil {
		return
	}
	c.places[id] = c.byUse.PushFront(cached{id, b})
	for c.size += b.memory(); c.size > c.budget; {
		c.remove(c.byUse.Back())
	}
}

// forget drops a table's blocks.
func (c *cache) forget(t *table) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, place := range c.places {
		if id.table == t {
			c.remove(place)
		}
	}
}

func (c *cache) remove(place *list.Element) {
	old := c.byUse.Remove(place).(cached)
	delete(c.places, old.id)
	c.size -= old.block.memory()
}
