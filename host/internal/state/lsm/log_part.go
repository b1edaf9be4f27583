package lsm

import (
	"encoding/binary"
	"iter"
)

// A commit is one or more parts. Each is a head and a data block, in whole pages. So no page with an
// earlier commit is written again, and a power cut cannot tear one.
type partHead struct {
	id, seq uint64
	// attempt is random. It keeps apart the parts of a commit that failed from those of the one that took its place.
	attempt uint32
	index   uint32
	last    bool
	// length is the block's, and fileSize is what the file's was when it was written.
	length, fileSize int64
}

const partHeadSize = 8 + 8 + 4 + 4 + 4 + 8 + sumSize

func (h partHead) put(dst []byte) {
	index := h.index << 1
	if h.last {
		index |= 1
	}
	order := binary.LittleEndian
	dst = order.AppendUint32(order.AppendUint32(order.AppendUint64(order.AppendUint64(dst[:0], h.id), h.seq),
		h.attempt), index)
	appendSum(order.AppendUint64(order.AppendUint32(dst, uint32(h.length)), uint64(h.fileSize)), 0)
}

func parsePartHead(b []byte) partHead {
	order := binary.LittleEndian
	return partHead{
		id: order.Uint64(b), seq: order.Uint64(b[8:]), attempt: order.Uint32(b[16:]),
		index: order.Uint32(b[20:]) >> 1, last: b[20]&1 == 1,
		length: int64(order.Uint32(b[24:])), fileSize: int64(order.Uint64(b[28:])),
	}
}

// A part is a head, and where it was found.
type part struct {
	partHead
	file   int
	offset int64
}

func (p part) end() int64 { return p.offset + wholePages(partHeadSize+p.length) }

// parts yields every part in a file from a commit on, whole or not. With an id of 0, the log takes the first that it
// finds.
func (l *log) parts(file int, from uint64) iter.Seq[part] {
	return func(yield func(part) bool) {
		data := make([]byte, partHeadSize)
		for offset := int64(0); offset+partHeadSize <= l.sizes[file]; offset += pageSize {
			if l.read(logNames[file], l.files[file], data, offset) != nil {
				continue
			}
			flipped := !sound(data)
			if flipped && !correct(data) {
				continue
			}
			p := part{parsePartHead(data), file, offset}
			if l.id == 0 {
				l.id = p.id
			}
			if p.id != l.id || p.seq < from {
				continue
			}
			if flipped {
				l.Corrected(l.path(logNames[file]))
			}
			if !yield(p) {
				return
			}
		}
	}
}

// changes reads a part's block.
func (l *log) changes(p part) (run, error) {
	data := make([]byte, p.length)
	if err := l.read(logNames[p.file], l.files[p.file], data, p.offset+partHeadSize); err != nil {
		return nil, err
	}
	b, err := l.parse(logNames[p.file], data)
	if err != nil {
		return nil, err
	}
	return b.changes, nil
}
