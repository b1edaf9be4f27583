package engine

// A filter is a Bloom filter that keeps all of a hash's bits in one word, so a lookup reads one cache line.
type filter []uint64

func (f filter) locate(hash uint64) (word *uint64, bits uint64) {
	return &f[(hash>>32)*uint64(len(f))>>32], 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63) | 1<<(hash>>18&63)
}

func (f filter) add(hash uint64) {
	word, bits := f.locate(hash)
	*word |= bits
}

func (f filter) mayHave(hash uint64) bool {
	if len(f) == 0 {
		return false
	}
	word, bits := f.locate(hash)
	return *word&bits == bits
}
