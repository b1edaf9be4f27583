package gziplog

import (
	"bufio"
	"bytes"
	"compress/flate"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/brume-edge/brume/host/internal/base/disk"
)

// maxTorn bounds what is taken for the remains of one append.
const maxTorn = 64 << 20

// Load looks through a file, removes what there is of an append that did not finish, and syncs it.
// It fails if the file is damaged in another way. Other programs' members stay as they are.
func Load(f disk.File) (Log, error) {
	info, err := f.Stat()
	if err != nil {
		return Log{}, err
	}
	var l Log
	for l.end < info.Size() {
		header, err := readAt(f, l.end, min(headerSize, info.Size()-l.end))
		if err != nil {
			return Log{}, err
		}
		whole := false
		switch {
		case int64(len(header)) == headerSize && bytes.HasPrefix(header, []byte(signature)):
			whole, err = l.addOwn(f, header, info.Size())
		case isTornSignature(header):
		case l.last.size > 0 && !bytes.HasPrefix(header, []byte(signature[:3])): // Only an append's end has lasted.
		default:
			whole, err = true, l.addForeign(f, info.Size())
		}
		if err != nil {
			return Log{}, err
		}
		if !whole {
			return l, l.mend(f, info.Size())
		}
	}
	// A process that was killed may have left its last append unsynced. The next must not outrun it.
	return l, f.Sync()
}

func readAt(f io.ReaderAt, offset, n int64) ([]byte, error) {
	buf := make([]byte, n)
	_, err := f.ReadAt(buf, offset)
	return buf, err
}

// isTornSignature reports whether header starts as the signature does, but for the zeros that a power cut leaves.
func isTornSignature(header []byte) bool {
	for i, b := range header[:min(len(header), len(signature))] {
		if b != 0 && b != signature[i] {
			return false
		}
	}
	return true
}

func (l *Log) damaged() error {
	return fmt.Errorf("it is not whole gzip from byte %d on; move it away, or choose another path", l.end)
}

// addOwn adds the member at l.end as far as it is sound, and reports whether that is all of it.
func (l *Log) addOwn(f io.ReaderAt, header []byte, fileSize int64) (whole bool, _ error) {
	var checkpoints [2]checkpoint
	for slot := range checkpoints {
		le, b := binary.LittleEndian, header[len(signature)+slot*checkpointSize:]
		checkpoints[slot] = checkpoint{le.Uint32(b), le.Uint32(b[4:]), le.Uint32(b[8:])}
	}
	newer := 0
	if checkpoints[1].packed > checkpoints[0].packed {
		newer = 1
	}
	for _, slot := range []int{newer, 1 - newer} {
		c := checkpoints[slot]
		end := l.end + headerSize + int64(c.packed) + trailerSize
		if c.size == 0 || end-trailerSize > fileSize {
			continue
		}
		rest, err := readAt(f, end-trailerSize, min(trailerSize+int64(len(signature)), fileSize-end+trailerSize))
		if err != nil {
			return false, err
		}
		whole = slot == newer && bytes.HasPrefix(rest, c.trailer())
		// A member was synced before another began, so only the last need be unpacked.
		var history []byte
		if !whole || string(rest[trailerSize:]) != signature {
			if history, err = unpack(f, l.end+headerSize, c); errors.Is(err, gzip.ErrChecksum) {
				continue
			} else if err != nil {
				return false, err
			}
		}
		l.members = append(l.members, member{l.end, l.size})
		l.end, l.size, l.last, l.slot, l.history = end, l.size+int64(c.size), c, slot, history
		return whole, nil
	}
	if checkpoints[1] != (checkpoint{}) { // Then it is not the first append that is torn.
		return false, l.damaged()
	}
	return false, nil
}

// unpack returns the end of a member's content up to a checkpoint, or gzip.ErrChecksum if it does not match that.
func unpack(f io.ReaderAt, offset int64, c checkpoint) (history []byte, _ error) {
	packed, err := readAt(f, offset, int64(c.packed))
	if err != nil {
		return nil, err
	}
	// Stale bytes can end the stream early, though all its content has come. So the given end must be the one read.
	stream := bytes.NewReader(append(packed, lastBlock...))
	data, err := io.ReadAll(io.LimitReader(flate.NewReader(stream), int64(c.size)+1))
	if err != nil || stream.Len() > 0 || int64(len(data)) != int64(c.size) || crc32.ChecksumIEEE(data) != c.crc {
		return nil, gzip.ErrChecksum
	}
	return recent(data), nil
}

// addForeign adds the member at l.end, which another program wrote.
func (l *Log) addForeign(f io.ReaderAt, fileSize int64) error {
	section := io.NewSectionReader(f, l.end, fileSize-l.end)
	buffered := bufio.NewReader(section)
	r, err := gzip.NewReader(buffered)
	var size int64
	if err == nil {
		r.Multistream(false)
		size, err = io.Copy(io.Discard, r)
	}
	if err != nil {
		return fmt.Errorf("%w (%w)", l.damaged(), err)
	}
	read, _ := section.Seek(0, io.SeekCurrent) // It cannot fail.
	l.members = append(l.members, member{l.end, l.size})
	l.end, l.size, l.last = l.end+read-int64(buffered.Buffered()), l.size+size, checkpoint{}
	return nil
}

// mend removes what follows l.end, unless that is more than one append can have left.
func (l *Log) mend(f disk.File, fileSize int64) error {
	if fileSize-l.end > maxTorn {
		return l.damaged()
	}
	if fileSize > l.end {
		rest, err := readAt(f, l.end, fileSize-l.end)
		if err != nil {
			return err
		}
		if bytes.Contains(rest[1:], []byte(signature)) {
			return l.damaged()
		}
	}
	return l.restore(f)
}
