package file

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
)

// sampleSize is the length of each of the three parts of a file that are summed.
const sampleSize = 4 << 10

// A fingerprint recognises the first size bytes of a file, under any name and on
// any machine, by sums of their start, and of their middle and end.
type fingerprint struct {
	size       int64
	head, rest uint32
}

// takeFingerprint reads at rising offsets. It returns io.EOF if the file is shorter than size.
func takeFingerprint(r io.ReaderAt, size int64) (fingerprint, error) {
	f := fingerprint{size: size}
	buf := make([]byte, sampleSize)
	var end int64
	for i, start := range [...]int64{0, size / 2, size - sampleSize} {
		if size <= 3*sampleSize {
			start = end
		}
		start = max(start, end)
		if end = min(start+sampleSize, size); start == end {
			break
		}
		part := buf[:end-start]
		if n, err := r.ReadAt(part, start); n < len(part) {
			return f, err
		}
		if i == 0 {
			f.head = crc32.ChecksumIEEE(part)
		} else {
			f.rest = crc32.Update(f.rest, crc32.IEEETable, part)
		}
	}
	return f, nil
}

// matches reports whether the file still starts with the bytes that f was taken of.
func (f fingerprint) matches(r io.ReaderAt) (bool, error) {
	now, err := takeFingerprint(r, f.size)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return false, nil
	}
	return err == nil && now == f, err
}

func (f fingerprint) append(dst []byte) []byte {
	dst = binary.AppendUvarint(dst, uint64(f.size))
	return binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(dst, f.head), f.rest)
}

// forward is a ReaderAt of a stream, for offsets that rise.
type forward struct {
	r  io.Reader
	at int64
}

func (f *forward) ReadAt(p []byte, offset int64) (int, error) {
	if _, err := io.CopyN(io.Discard, f.r, offset-f.at); err != nil {
		return 0, err
	}
	f.at = offset + int64(len(p))
	return io.ReadFull(f.r, p)
}
