package engine

// A slab makes small copies that share their allocations. Those are freed once no copy is in use.
type slab struct{ room []byte }

const minSlab, maxSlab = 256, 4 << 10

// copy returns a copy of b that is never nil.
func (s *slab) copy(b []byte) []byte {
	if len(b) >= cap(s.room)-len(s.room) {
		if len(b) > maxSlab/8 {
			return append(make([]byte, 0, len(b)), b...)
		}
		s.room = make([]byte, 0, min(max(2*cap(s.room), 2*len(b), minSlab), maxSlab))
	}
	start := len(s.room)
	s.room = append(s.room, b...)
	return s.room[start:len(s.room):len(s.room)]
}
