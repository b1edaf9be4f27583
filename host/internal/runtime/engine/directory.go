package engine

// A directory finds a pool's entries by their keys. It is a hash table with linear
// probing, which unlike a map holds no pointers and no second copy of the keys.
type directory struct {
	// The number of cells is a power of two. An eighth to three quarters of them are in use.
	cells []cell
	count int
	// prefetched only keeps the compiler from optimising away the reads in prefetch.
	prefetched uint32
}

type cell struct {
	hash uint32
	// number is 1 + the entry's id, or 0 in a free cell.
	number uint32
}

const minCells = 64

func (d *directory) mask() uint32 { return uint32(len(d.cells) - 1) }

// find returns the entry with a key, or nil.
func (d *directory) find(p *pool, hash uint32, key []byte) *entry {
	for i := hash & d.mask(); d.cells[i].number != 0; i = (i + 1) & d.mask() {
		if c := d.cells[i]; c.hash == hash {
			if e := p.at(c.number - 1); string(e.key()) == string(key) {
				return e
			}
		}
	}
	return nil
}

// A directory of fewer than minPrefetch entries stays in the CPU's cache anyway.
const prefetchSize, minPrefetch = 128, 1024

// prefetch loads what find will need into the CPU's cache. Each find would have three cache misses in a row. Here the
// reads within a loop are independent, so their misses overlap.
func (d *directory) prefetch(p *pool, hashes []uint64) {
	if d.count < minPrefetch {
		return
	}
	d.prefetchCells(hashes)
	mask, sum := d.mask(), uint32(0)
	entries := make([]*entry, 0, prefetchSize)
	for _, hash := range hashes {
		for i := uint32(hash) & mask; d.cells[i].number != 0; i = (i + 1) & mask {
			if d.cells[i].hash == uint32(hash) {
				entries = append(entries, p.at(d.cells[i].number-1))
				break
			}
		}
	}
	for _, e := range entries {
		if n := len(e.data); n > 0 {
			sum += uint32(e.data[0] + e.data[n/2] + e.data[n-1])
		}
	}
	d.prefetched += sum
}

func (d *directory) prefetchCells(hashes []uint64) {
	for _, hash := range hashes {
		d.prefetched += d.cells[uint32(hash)&d.mask()].number
	}
}

func (d *directory) add(hash, id uint32) {
	if d.count++; d.count > len(d.cells)/4*3 {
		d.resize(2 * len(d.cells))
	}
	d.place(cell{hash, id + 1})
}

func (d *directory) place(c cell) {
	i := c.hash & d.mask()
	for d.cells[i].number != 0 {
		i = (i + 1) & d.mask()
	}
	d.cells[i] = c
}

func (d *directory) remove(hash, id uint32) {
	mask := d.mask()
	gap := hash & mask
	for d.cells[gap].number != id+1 {
		gap = (gap + 1) & mask
	}
	// A later cell moves back if its search would have to cross the gap.
	for i := (gap + 1) & mask; d.cells[i].number != 0; i = (i + 1) & mask {
		if (i-d.cells[i].hash)&mask >= (i-gap)&mask {
			d.cells[gap], gap = d.cells[i], i
		}
	}
	d.cells[gap] = cell{}
	if d.count--; d.count < len(d.cells)/8 && len(d.cells) > minCells {
		d.resize(len(d.cells) / 2)
	}
}

func (d *directory) resize(n int) {
	old := d.cells
	d.cells = make([]cell, n)
	for _, c := range old {
		if c.number != 0 {
			d.place(c)
		}
	}
}
