// Package gziplog appends to a gzip file, so that it is whole after every append and can be mended after a power cut.
//
// A gzip member for each append would make single records larger than they were. So an append goes on with the last
// member's deflate stream, and writes over the end of that member:
//
//	header | two checkpoints | blocks of the first append | ... | blocks of the last | empty last block, CRC, size
//
// The checkpoints lie in the header's extra field, which readers skip. They describe the member after its last two
// appends. An append replaces the older one, so whichever of its bytes are lost, the other still holds.
package gziplog

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/binary"
	"hash/crc32"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/flate"

	"github.com/brume-edge/brume/host/internal/base/disk"
)

const (
	// signature is a gzip header with an extra field of 28 bytes. That holds the subfield "B1", whose digit is the
	// version of this layout.
	signature      = "\x1f\x8b\x08\x04\x00\x00\x00\x00\x00\xff\x1c\x00B1\x18\x00"
	checkpointSize = 12
	headerSize     = int64(len(signature) + 2*checkpointSize)
	// lastBlock is an empty one that ends a deflate stream.
	lastBlock   = "\x03\x00"
	trailerSize = 10

	// memberSize is the unpacked size from which a member is left as it is. Load unpacks the last one.
	memberSize = 256 << 10
	// historySize is how much of a member's end an append can refer back to.
	historySize = 4 << 10
	// level is the lowest at which the library looks for matches even in a few bytes.
	level = 7
)

// A checkpoint describes a member up to the end of one append. The zero value is none.
type checkpoint struct{ packed, size, crc uint32 }

func (c checkpoint) append(dst []byte) []byte {
	le := binary.LittleEndian
	return le.AppendUint32(le.AppendUint32(le.AppendUint32(dst, c.packed), c.size), c.crc)
}

// trailer ends a member at the checkpoint.
func (c checkpoint) trailer() []byte {
	le := binary.LittleEndian
	return le.AppendUint32(le.AppendUint32([]byte(lastBlock), c.crc), c.size)
}

// A member starts at offset in the file, and at start in what that unpacks to.
type member struct{ offset, start int64 }

// A Log is what is known of one file, which need not stay open. The zero value is an empty file.
type Log struct {
	members []member
	// end is the size of the file, and size what it unpacks to.
	end, size int64

	// last is the last member's newer checkpoint, or none if that member is another program's. slot is its place.
	last    checkpoint
	slot    int
	history []byte
}

// Size returns the number of bytes that the file unpacks to.
func (l *Log) Size() int64 { return l.size }

// Reader unpacks the file from an offset in what it unpacks to.
func (l *Log) Reader(f io.ReaderAt, from int64) (io.Reader, error) {
	if from >= l.size {
		return bytes.NewReader(nil), nil
	}
	after, _ := slices.BinarySearchFunc(l.members, from+1, func(m member, start int64) int {
		return cmp.Compare(m.start, start)
	})
	m := l.members[after-1]
	r, err := gzip.NewReader(bufio.NewReader(io.NewSectionReader(f, m.offset, l.end-m.offset)))
	if err == nil {
		_, err = io.CopyN(io.Discard, r, from-m.start)
	}
	return r, err
}

var compressors = sync.Pool{New: func() any {
	w, _ := flate.NewWriter(nil, level) // It fails only for a level that there is not.
	return w
}}

// Append adds data, all or none, and syncs the file. After an error, the Log must be loaded again.
func (l *Log) Append(f disk.File, data []byte) error {
	next := *l
	var out bytes.Buffer
	offset := l.end - trailerSize
	begins := l.last.size == 0 || l.last.size >= memberSize
	if begins {
		next.members = append(l.members, member{l.end, l.size})
		offset, next.last, next.slot, next.history = l.end, checkpoint{}, 1, nil
		out.Write(append([]byte(signature), make([]byte, 2*checkpointSize)...))
	}
	before := out.Len()
	w := compressors.Get().(*flate.Writer)
	defer compressors.Put(w)
	w.ResetDict(&out, next.history)
	if _, err := w.Write(data); err != nil {
		return err
	}
	if err := w.Flush(); err != nil {
		return err
	}
	next.slot, next.last = 1-next.slot, checkpoint{
		packed: next.last.packed + uint32(out.Len()-before), size: next.last.size + uint32(len(data)),
		crc: crc32.Update(next.last.crc, crc32.IEEETable, data),
	}
	out.Write(next.last.trailer())
	if begins {
		copy(out.Bytes()[len(signature):], next.last.append(nil))
	}
	_, err := f.WriteAt(out.Bytes(), offset)
	if err == nil && !begins {
		_, err = f.WriteAt(next.last.append(nil), next.slotOffset(next.slot))
	}
	if err == nil {
		err = f.Sync()
	}
	if err != nil {
		// After a failed sync, what can be read back may not be on the disk. Should this fail too, Load mends it.
		_ = l.restore(f)
		return err
	}
	next.end, next.size = offset+int64(out.Len()), l.size+int64(len(data))
	next.history = recent(slices.Concat(next.history, recent(data)))
	*l = next
	return nil
}

func recent(data []byte) []byte { return bytes.Clone(data[max(0, len(data)-historySize):]) }

func (l *Log) slotOffset(slot int) int64 {
	return l.members[len(l.members)-1].offset + int64(len(signature)+slot*checkpointSize)
}

// restore takes away whatever the file has of a later append.
func (l *Log) restore(f disk.File) error {
	if l.last.size > 0 {
		if _, err := f.WriteAt(make([]byte, checkpointSize), l.slotOffset(1-l.slot)); err != nil {
			return err
		}
		if _, err := f.WriteAt(l.last.trailer(), l.end-trailerSize); err != nil {
			return err
		}
	}
	if err := f.Truncate(l.end); err != nil {
		return err
	}
	return f.Sync()
}
