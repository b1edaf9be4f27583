package lsm

import (
	"bytes"
	"slices"
)

// A cursor goes through the changes of a run or a table that are in a range, one block at a time.
type cursor struct {
	// key is that of the next change. While left is empty it is only a bound on that, so that
	// a block is read only when its turn has come.
	key []byte
	// age is lower for the cursor whose change wins.
	age int
	// left, blocks and sections are what is still to come of the block, the section and the table.
	left, blocks, sections run
	table                  *table
	// reads counts its blocks. A long scan would empty the cache, so only the first are kept there.
	reads int
}

// pop takes the next element of a run, in the direction of a range.
func (r *run) pop(keys Range) (c Change) {
	if keys.Reverse {
		c, *r = (*r)[len(*r)-1], (*r)[:len(*r)-1]
	} else {
		c, *r = (*r)[0], (*r)[1:]
	}
	return c
}

// covering returns the entries of an index whose parts may hold keys of a range.
func (r run) covering(keys Range) run {
	if keys.To != nil {
		end, _ := r.search(keys.To)
		r = r[:min(end+1, len(r))]
	}
	start, _ := r.search(keys.From)
	return r[start:]
}

// refill reads blocks until one has changes in the range, or there are no more.
func (c *cursor) refill(keys Range) error {
	for len(c.left) == 0 && len(c.blocks)+len(c.sections) > 0 {
		keep := c.reads < 3
		if c.reads++; len(c.blocks) == 0 {
			index, err := c.table.index(c.sections.pop(keys), keep)
			if err != nil {
				return err
			}
			c.blocks = index.changes.covering(keys)
			continue
		}
		data, err := c.table.load(dataCache, parseExtent(c.blocks.pop(keys).Value), keep)
		if err != nil {
			return err
		}
		c.left = data.changes.within(keys)
	}
	return nil
}

// aim sets key to that of the next change, if that has been read.
func (c *cursor) aim(keys Range) {
	if next := c.left; len(next) > 0 {
		c.key = next.pop(keys).Key
	}
}

// merge visits the newest change to each key in a range, removals too, until visit returns false.
// The runs are newer than the tables, and both lists have the oldest first.
func merge(runs []run, tables []*table, keys Range, visit func(Change) bool) error {
	m := merger{keys: keys}
	m.open(runs, tables)
	var last []byte
	for len(m.heap) > 0 {
		c := m.heap[0]
		if len(c.left) == 0 {
			if err := c.refill(keys); err != nil {
				return err
			}
		} else if change := c.left.pop(keys); last == nil || !bytes.Equal(change.Key, last) {
			if last = change.Key; !visit(change) {
				return nil
			}
		}
		if c.aim(keys); len(c.left)+len(c.blocks)+len(c.sections) == 0 {
			m.heap[0], m.heap = m.heap[len(m.heap)-1], m.heap[:len(m.heap)-1]
		}
		m.sink(0)
	}
	return nil
}

// A merger keeps cursors in a binary heap, with the next change on top.
type merger struct {
	keys Range
	heap []*cursor
}

func (m *merger) open(runs []run, tables []*table) {
	cursors := make([]cursor, 0, 4)
	for _, r := range slices.Backward(runs) {
		if part := r.within(m.keys); len(part) > 0 {
			cursors = append(cursors, cursor{left: part})
		}
	}
	for _, t := range slices.Backward(tables) {
		if !t.overlaps(m.keys) {
			continue
		}
		c := cursor{key: t.first, table: t, sections: t.sections.covering(m.keys)}
		if m.keys.Reverse {
			c.key = t.last
		}
		cursors = append(cursors, c)
	}
	m.heap = make([]*cursor, len(cursors))
	for i := len(cursors) - 1; i >= 0; i-- {
		m.heap[i], cursors[i].age = &cursors[i], i
		cursors[i].aim(m.keys)
		m.sink(i)
	}
}

func (m *merger) before(a, b *cursor) bool {
	order := bytes.Compare(a.key, b.key)
	if order == 0 {
		return a.age < b.age
	}
	return order < 0 != m.keys.Reverse
}

func (m *merger) sink(i int) {
	for h := m.heap; ; {
		child := 2*i + 1
		if child+1 < len(h) && m.before(h[child+1], h[child]) {
			child++
		}
		if child >= len(h) || !m.before(h[child], h[i]) {
			return
		}
		h[i], h[child], i = h[child], h[i], child
	}
}
