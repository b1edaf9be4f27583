package lsm

import (
	"bytes"
	"iter"

	"github.com/brume-edge/brume/host/internal/base/disk"
)

// maxCorrected bounds the length of a damaged stretch that walk tries to correct.
const maxCorrected = 64 << 20

// A stretch is a part of a file: a block, or with a nil block bytes that cannot be read.
type stretch struct {
	extent
	*block
}

// walk yields all of a file in order. It needs no index, and goes on after damage.
func (f *folder) walk(name string, file disk.File, size int64) iter.Seq[stretch] {
	read := func(at extent) []byte {
		data := make([]byte, at.length)
		if f.read(name, file, data, at.offset) != nil {
			return nil
		}
		return data
	}
	blockAt := func(offset int64) stretch {
		at := extent{offset, blockLen(read(extent{offset, int64(blockHead)}))}
		if at.length > min(size-offset, maxBlock) {
			return stretch{}
		}
		if data := read(at); f.check(name, data) {
			b, _ := parseBlock(data)
			return stretch{at, b}
		}
		return stretch{}
	}
	// resume returns where the next sound block starts.
	resume := func(offset int64) int64 {
		for offset++; offset < size; {
			page := read(extent{offset, min(pageSize, size-offset)})
			i := bytes.Index(page, []byte(blockMark))
			if i < 0 {
				offset += pageSize - int64(len(blockMark))
			} else if offset += int64(i); blockAt(offset).block != nil {
				return offset
			} else {
				offset++
			}
		}
		return size
	}
	return func(yield func(stretch) bool) {
		for offset := int64(0); offset < size; {
			s := blockAt(offset)
			if s.block == nil {
				if s.extent = (extent{offset, resume(offset) - offset}); s.length <= maxCorrected {
					s.block, _ = f.parse(name, read(s.extent))
				}
			}
			if offset += s.length; !yield(s) {
				return
			}
		}
	}
}
