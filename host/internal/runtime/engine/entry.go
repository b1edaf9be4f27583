package engine

import (
	"math/bits"
	"slices"
)

// An entry is one key's state, in its stored form. That is compact, and leaves the garbage collector one pointer to
// follow.
type entry struct {
	// data is the key, then the stored form of its store.KeyState unless that is empty.
	data    []byte
	keySize uint32
	// id is its index in its table's pool.
	id uint32
	// slot is its index among the keys of the current call.
	slot uint32
	// cut numbers the Cut that took its last change, and dirty is set if it has changed since.
	cut   uint32
	dirty bool
	// stored says that the store has it, or will once that cut is committed.
	stored bool
	used   bool
	// frozen is set once a commit refers to data, which must then be copied before it is changed.
	frozen bool
	group  uint8
	// expires is a copy of the state's Expires, which every record checks.
	expires int64
}

// entryOverhead is about what an entry takes besides its data, with its share of the directory and a schedule.
const entryOverhead = 80

func (e *entry) key() []byte   { return e.data[:e.keySize:e.keySize] }
func (e *entry) state() []byte { return e.data[e.keySize:] }
func (e *entry) size() int64   { return int64(entryOverhead + cap(e.data)) }

// setState copies a stored form. A slice that key returned stays valid.
func (e *entry) setState(state []byte) {
	size := int(e.keySize) + len(state)
	if e.frozen || size > cap(e.data) || size < cap(e.data)/4 {
		e.data, e.frozen = append(slices.Grow([]byte{}, size), e.key()...), false
	}
	e.data = append(e.data[:e.keySize], state...)
}

// A pool allocates entries in blocks, and numbers them. An entry never moves.
type pool struct {
	// blocks has nil in place of an empty block.
	blocks []*block
	// notFull lists the blocks that are not full.
	notFull []uint32
}

const blockSize = 64

type block struct {
	entries [blockSize]entry
	// taken has a bit for each entry that is in use.
	taken uint64
}

const fullBlock = 1<<blockSize - 1

func (p *pool) at(id uint32) *entry { return &p.blocks[id/blockSize].entries[id%blockSize] }

// add returns an entry that has nothing but its id.
func (p *pool) add() *entry {
	if len(p.notFull) == 0 {
		p.notFull, p.blocks = append(p.notFull, uint32(len(p.blocks))), append(p.blocks, nil)
	}
	n := p.notFull[len(p.notFull)-1]
	if p.blocks[n] == nil {
		p.blocks[n] = new(block)
	}
	b := p.blocks[n]
	i := uint32(bits.TrailingZeros64(^b.taken))
	if b.taken |= 1 << i; b.taken == fullBlock {
		p.notFull = p.notFull[:len(p.notFull)-1]
	}
	b.entries[i].id = n*blockSize + i
	return &b.entries[i]
}

func (p *pool) remove(e *entry) {
	n, i := e.id/blockSize, e.id%blockSize
	b := p.blocks[n]
	if b.taken == fullBlock {
		p.notFull = append(p.notFull, n)
	}
	*e = entry{}
	if b.taken &^= 1 << i; b.taken == 0 {
		p.blocks[n] = nil
	}
}

// all yields the entries in use, which may be removed meanwhile. A nil block has none.
func (b *block) all(yield func(*entry) bool) {
	if b == nil {
		return
	}
	for left := b.taken; left != 0; left &= left - 1 {
		if !yield(&b.entries[bits.TrailingZeros64(left)]) {
			return
		}
	}
}
