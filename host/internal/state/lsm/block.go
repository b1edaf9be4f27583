package lsm

import (
	"encoding/binary"
	"slices"

	"github.com/klauspost/compress/s2"
)

// A block is the unit of reading and of damage. It is: a mark, its kind, its whole length, the number of
// its changes, its content in the S2 compression format, and a checksum. Numbers have four bytes.
const (
	blockMark   = "\xb7um"
	blockHead   = len(blockMark) + 1 + 4 + 4
	minBlockLen = blockHead + sumSize
)

// The kinds of block. All but a filter hold a run.
const (
	dataBlock     = 'd'
	indexBlock    = 'i'
	filterBlock   = 'f'
	manifestBlock = 'm'
)

// A blockBuilder gathers the changes of one block.
type blockBuilder struct {
	content []byte
	count   int
}

func (b *blockBuilder) add(c Change) { b.content, b.count = appendChange(b.content, c), b.count+1 }

// finish appends the block to dst, and empties the builder.
func (b *blockBuilder) finish(dst []byte, kind byte) []byte {
	start := len(dst)
	dst = slices.Grow(dst, minBlockLen+s2.MaxEncodedLen(len(b.content)))
	packed := len(s2.Encode(dst[start+blockHead:cap(dst)], b.content))
	dst = append(append(dst, blockMark...), kind)
	dst = binary.LittleEndian.AppendUint32(dst, uint32(minBlockLen+packed))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(b.count))
	b.content, b.count = b.content[:0], 0
	return appendSum(dst[:len(dst)+packed], start)
}

// A block is what has been read of one.
type block struct {
	kind    byte
	content []byte
	changes run
}

// blockLen returns the length that the block at the start of data claims, or 0 if none starts there.
func blockLen(data []byte) int64 {
	if len(data) < blockHead || string(data[:len(blockMark)]) != blockMark {
		return 0
	}
	return int64(binary.LittleEndian.Uint32(data[len(blockMark)+1:]))
}

// parseBlock unpacks a block that is sound. The result does not point into data.
func parseBlock(data []byte) (b *block, err error) {
	if len(data) < minBlockLen || blockLen(data) != int64(len(data)) {
		return nil, errMalformed
	}
	b = &block{kind: data[len(blockMark)]}
	if b.content, err = s2.Decode(nil, data[blockHead:len(data)-sumSize]); err != nil {
		return nil, errMalformed
	}
	if b.kind != filterBlock {
		b.changes, err = parseRun(b.content, binary.LittleEndian.Uint32(data[blockHead-4:]))
	}
	return b, err
}

func (b *block) memory() int64 { return int64(len(b.content) + changeOverhead*(len(b.changes)+4)) }
