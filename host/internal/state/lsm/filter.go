package lsm

import "hash/crc32"

// A filter is a Bloom filter of keys. With these numbers it wrongly has about one key in a hundred.
type filter []byte

const filterBitsPerKey, filterProbes = 10, 6

// hashKey is part of the stored format. The multiplications make up for a CRC's being linear.
func hashKey(key []byte) uint64 {
	h := uint64(crc32.Checksum(key, castagnoli)) * 0x9e3779b97f4a7c15
	return (h ^ h>>29) * 0xbf58476d1ce4e5b9
}

func newFilter(hashes []uint64) filter {
	f := make(filter, len(hashes)*filterBitsPerKey/8+8)
	for _, hash := range hashes {
		for probe := range uint32(filterProbes) {
			bit := f.bit(hash, probe)
			f[bit/8] |= 1 << (bit % 8)
		}
	}
	return f
}

func (f filter) bit(hash uint64, probe uint32) uint64 {
	return uint64(uint32(hash>>32)+probe*uint32(hash)) * uint64(8*len(f)) >> 32
}

func (f filter) mayHave(hash uint64) bool {
	for probe := range uint32(filterProbes) {
		if bit := f.bit(hash, probe); f[bit/8]&(1<<(bit%8)) == 0 {
			return false
		}
	}
	return true
}
