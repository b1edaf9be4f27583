package lsm

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
)

// sumSize is the length of two CRC-32s with different polynomials. One is enough to find which bit has
// flipped, and the other confirms it, so that worse damage is not taken for that.
const sumSize = 8

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	errChecksum  = errors.New("a block fails its checksum")
	errMalformed = errors.New("a block is malformed")
)

func sum(data []byte) uint64 {
	return uint64(crc32.Checksum(data, castagnoli)) | uint64(crc32.ChecksumIEEE(data))<<32
}

// appendSum appends the checksum of dst[from:].
func appendSum(dst []byte, from int) []byte {
	return binary.LittleEndian.AppendUint64(dst, sum(dst[from:]))
}

// sound reports whether data ends in its checksum.
func sound(data []byte) bool {
	n := len(data) - sumSize
	return n >= 0 && sum(data[:n]) == binary.LittleEndian.Uint64(data[n:])
}

// correct makes data sound if one flipped bit is all that is wrong with it, and reports whether it did.
func correct(data []byte) bool {
	n := len(data) - sumSize
	if n < 0 {
		return false
	}
	diff := sum(data[:n]) ^ binary.LittleEndian.Uint64(data[n:])
	if diff&(diff-1) == 0 { // The bit is in the checksum.
		appendSum(data[:n], 0)
		return true
	}
	// A CRC is linear: a flipped bit changes it by an amount that depends only on the distance to the end.
	// Each turn of the loop is one step of the CRC's shift register.
	change := uint32(1)
	for bit := 8*int64(n) - 1; bit >= 0; bit-- {
		if change = change>>1 ^ crc32.Castagnoli&-(change&1); change != uint32(diff) {
			continue
		}
		if data[bit/8] ^= 1 << (bit % 8); sound(data) {
			return true
		}
		data[bit/8] ^= 1 << (bit % 8)
	}
	return false
}
