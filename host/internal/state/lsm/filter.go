package lsm

import "hash/crc32"

// A filter is a Bloom filter of keys, which has all of a key's bits in one line of the processor's cache.
// With these numbers it wrongly has about one key in four hundred.
type filter []byte

const filterBitsPerKey, filterProbes, filterLine = 14, 7, 64

// hashKey is part of the stored format. The multiplications make up for a CRC's being linear.
func hashKey(key []byte) uint64 {
	h := uint64(crc32.Checksum(key, castagnoli)) * 0x9e3779b97f4a7c15
	return (h ^ h>>29) * 0xbf58476d1ce4e5b9
}

func newFilter(hashes []uint64) filter {
	f := make(filter, (len(hashes)*filterBitsPerKey/8/filterLine+1)*filterLine)
	for _, hash := range hashes {
		line, bits := f.line(hash)
		for range filterProbes {
			line[bits/8%filterLine] |= 1 << (bits % 8)
			bits >>= 9
		}
	}
	return f
}

// line returns a key's line, and nine bits for each probe of it.
func (f filter) line(hash uint64) (line *[filterLine]byte, bits uint64) {
	n := hash >> 32 * uint64(len(f)/filterLine) >> 32
	return (*[filterLine]byte)(f[n*filterLine:]), (hash ^ hash>>31) * 0x94d049bb133111eb
}

// mayHave has no branch, so the processor can go on to the next key while it waits for the line.
func (f filter) mayHave(hash uint64) bool {
	line, bits := f.line(hash)
	all := byte(1)
	for range filterProbes {
		all &= line[bits/8%filterLine] >> (bits % 8)
		bits >>= 9
	}
	return all != 0
}
