package record

// The bounds on the size of an Arena's blocks. A longer slice gets a block of its own.
const (
	minBlock = 1 << 10
	maxBlock = 4 << 20
)

// An Arena holds many small byte slices in few allocations. A slice stays valid
// until Reset. The zero value works.
type Arena struct {
	block []byte
}

// Copy returns a copy of b. It is never nil.
func (a *Arena) Copy(b []byte) []byte {
	if len(b) > maxBlock {
		return append([]byte(nil), b...)
	}
	if a.block == nil || len(b) > cap(a.block)-len(a.block) {
		// The old block lives on in the slices that point into it.
		a.block = make([]byte, 0, max(len(b), minBlock, min(2*cap(a.block), maxBlock)))
	}
	start := len(a.block)
	a.block = append(a.block, b...)
	return a.block[start:len(a.block):len(a.block)]
}

// Reset lets Copy overwrite the slices that it has returned.
func (a *Arena) Reset() { a.block = a.block[:0] }

// keepBlock is the size of a Keeper's blocks.
const keepBlock = 8 << 10

// A Keeper is like an Arena that is never reset: it leaves its small blocks to
// the garbage collector. Extractors keep the text that they build in one.
type Keeper struct {
	free []byte
}

// Copy returns a copy of b.
func (k *Keeper) Copy(b []byte) []byte {
	if len(b) > len(k.free) {
		k.free = make([]byte, max(len(b), keepBlock))
	}
	n := copy(k.free, b)
	kept := k.free[:n:n]
	k.free = k.free[n:]
	return kept
}
