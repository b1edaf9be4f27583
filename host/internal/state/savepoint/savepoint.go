// Package savepoint writes all of a store's entries as one stream, and reads them back.
//
// A savepoint is the same on every architecture. With numbers big-endian, it is
//
//	version u8 = 1, then the text "brume savepoint\n"
//	for each entry, in key order: key size u32, value size u32, CRC-32 of those two u32, key, value
//	the head of an entry with both sizes 0
//	the SHA-256 of all before it
package savepoint

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/brume-edge/brume/host/internal/state/store"
)

const (
	version  = 1
	magic    = "brume savepoint\n"
	headSize = 12
	// maxEntry bounds an entry's key and value together. Only one entry is in memory at a time.
	maxEntry = 1 << 30
)

// The ways in which a stream can fail to be a savepoint.
var (
	ErrNotOne  = errors.New("it is not a savepoint; make one with `brume state export`")
	ErrCut     = errors.New("the savepoint is cut short; copy it again, or use another")
	ErrDamaged = errors.New("the savepoint is damaged; copy it again, or use another")
)

func appendHead(dst []byte, keySize, valueSize uint32) []byte {
	dst = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(dst, keySize), valueSize)
	return binary.BigEndian.AppendUint32(dst, crc32.ChecksumIEEE(dst[len(dst)-8:]))
}

// Write writes a savepoint of the store. It reads in one Scan, and so holds the state of one commit
// though others follow.
func Write(w io.Writer, s store.Reader) error { return write(w, s, false) }

// WriteCopy is Write with the entries that tie the store to its mesh, for another node of that mesh.
func WriteCopy(w io.Writer, s store.Reader) error { return write(w, s, true) }

func write(w io.Writer, s store.Reader, withMesh bool) error {
	digest := sha256.New()
	out := bufio.NewWriterSize(io.MultiWriter(w, digest), 64<<10)
	head := append([]byte{version}, magic...)
	put := func(key, value []byte) error {
		if !withMesh && len(key) > 0 && store.Space(key[0]) == store.Mesh {
			return nil
		}
		if len(value) > maxEntry-len(key) {
			return fmt.Errorf("an entry of %d bytes is too large for a savepoint", len(value))
		}
		for _, part := range [...][]byte{appendHead(head, uint32(len(key)), uint32(len(value))), key, value} {
			if _, err := out.Write(part); err != nil {
				return err
			}
		}
		head = head[:0]
		return nil
	}
	if err := store.Each(s, store.Range{}, put); err != nil {
		return err
	}
	if err := put(nil, nil); err != nil {
		return err
	}
	if err := out.Flush(); err != nil {
		return err
	}
	_, err := w.Write(digest.Sum(nil))
	return err
}

// Read visits a savepoint's entries in order. The slices are valid only during the visit, and
// what they hold must not be trusted unless Read then returns nil.
func Read(r io.Reader, visit func(key, value []byte) error) error {
	digest := sha256.New()
	buffered := bufio.NewReaderSize(r, 64<<10)
	in := io.TeeReader(buffered, digest)
	if err := readStart(in); err != nil {
		return err
	}
	var entry bytes.Buffer
	head, want := make([]byte, headSize), make([]byte, 0, headSize)
	for {
		if _, err := io.ReadFull(in, head); err != nil {
			return cut(err)
		}
		keySize, valueSize := binary.BigEndian.Uint32(head), binary.BigEndian.Uint32(head[4:])
		size := int64(keySize) + int64(valueSize)
		if !bytes.Equal(head, appendHead(want, keySize, valueSize)) || size > maxEntry ||
			(keySize == 0) != (valueSize == 0) {
			return ErrDamaged
		}
		if size == 0 {
			return readEnd(buffered, digest.Sum(nil))
		}
		// The buffer grows with what arrives, and not with what the head claims.
		entry.Reset()
		if _, err := io.CopyN(&entry, in, size); err != nil {
			return cut(err)
		}
		if err := visit(entry.Bytes()[:keySize], entry.Bytes()[keySize:]); err != nil {
			return err
		}
	}
}

func readStart(in io.Reader) error {
	start := make([]byte, 1+len(magic))
	_, err := io.ReadFull(in, start)
	switch {
	case err != nil && !errors.Is(cut(err), ErrCut):
		return err
	case string(start[1:]) != magic || start[0] == 0:
		return ErrNotOne
	case start[0] != version:
		return fmt.Errorf("the savepoint has version %d, from a newer Brume; upgrade this one", start[0])
	}
	return nil
}

func readEnd(in io.Reader, digest []byte) error {
	end, err := io.ReadAll(io.LimitReader(in, sha256.Size+1))
	switch {
	case err != nil:
		return err
	case len(end) < sha256.Size:
		return ErrCut
	case !bytes.Equal(end, digest):
		return ErrDamaged
	}
	return nil
}

func cut(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return ErrCut
	}
	return err
}
