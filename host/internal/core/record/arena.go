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

// slabSize is the size of a Slab's blocks.
const slabSize = 16 << 10

// A Slab is like an Arena that is never reset: it leaves its blocks to the garbage collector.
// Extractors build text in one, since values outlive the call. A nil Slab allocates each time.
type Slab struct{ free []byte }

// Take returns an empty slice with room for n bytes.
func (s *Slab) Take(n int) []byte {
	if s == nil {
		return make([]byte, 0, n)
	}
	if n > len(s.free) {
		s.free = make([]byte, max(n, slabSize))
	}
	b := s.free[:0:n]
	s.free = s.free[n:]
	return b
}

// Copy returns a copy of b.
func (s *Slab) Copy(b []byte) []byte { return append(s.Take(len(b)), b...) }
