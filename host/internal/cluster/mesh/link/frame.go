package link

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
)

// A frame is, with numbers little-endian:
//
//	version (1 byte), kind (1), the payload's length (4), CRC-32C of all else (4), payload
const (
	version    = 1
	headerSize = 10
	// MaxPayload bounds the bytes that one frame carries.
	MaxPayload = 32 << 20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(header, payload []byte) uint32 {
	return crc32.Update(crc32.Checksum(header[:6], castagnoli), castagnoli, payload)
}

func appendHeader(dst []byte, kind byte, payload []byte) []byte {
	start := len(dst)
	dst = binary.LittleEndian.AppendUint32(append(dst, version, kind), uint32(len(payload)))
	return binary.LittleEndian.AppendUint32(dst, checksum(dst[start:], payload))
}

// FrameSize returns the bytes of a frame whose payload has n.
func FrameSize(n int) int { return headerSize + n }

// WriteFrame writes a frame to a stream, in one call of Write.
func WriteFrame(w io.Writer, kind byte, payload []byte) error {
	if len(payload) > MaxPayload {
		return tooLarge(uint64(len(payload)), MaxPayload)
	}
	_, err := w.Write(append(appendHeader(make([]byte, 0, FrameSize(len(payload))), kind, payload), payload...))
	return err
}

// ReadFrame reads a frame whose payload has at most limit bytes, and nothing beyond it.
// The caller owns the payload. The error is io.EOF if the stream ends between frames.
func ReadFrame(r io.Reader, limit int) (kind byte, payload []byte, err error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return 0, nil, err
	}
	size := binary.LittleEndian.Uint32(header[2:])
	switch limit = min(limit, MaxPayload); {
	case header[0] != version:
		return 0, nil, fmt.Errorf("a frame has version %d, and this Brume reads %d; upgrade the older node",
			header[0], version)
	case size > uint32(limit):
		return 0, nil, tooLarge(uint64(size), limit)
	}
	payload = make([]byte, size)
	if _, err := io.ReadFull(r, payload); errors.Is(err, io.EOF) {
		return 0, nil, io.ErrUnexpectedEOF
	} else if err != nil {
		return 0, nil, err
	}
	if binary.LittleEndian.Uint32(header[6:]) != checksum(header[:], payload) {
		return 0, nil, errors.New("a frame fails its checksum")
	}
	return header[1], payload, nil
}

func tooLarge(size uint64, limit int) error {
	return fmt.Errorf("a frame of %d bytes is over the limit of %d", size, limit)
}
