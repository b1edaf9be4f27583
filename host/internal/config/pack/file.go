package pack

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/brume-edge/brume/host/internal/base/atomicfile"
)

const (
	magic       = "BRUMEPAK"
	sealSize    = sha256.Size + 8
	trailerSize = 8 + sealSize
)

var (
	errCutShort = errors.New("the packed pipeline is missing from the end of the file, " +
		"which is cut short or was not made by `brume pack`; copy it again, or pack it again")
	errDamaged = errors.New("the packed file is damaged, as its digest shows; copy it again, or pack it again")
)

// Open checks a packed file against its digest, and returns what it holds.
func Open(path string) (*Pack, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	payload, _, err := verify(f, info.Size())
	if err != nil {
		return nil, err
	}
	return Decode(payload)
}

// verify streams the host through the digest, since a gateway has little memory.
func verify(r io.ReaderAt, size int64) (payload []byte, hostSize int64, err error) {
	end := size - trailerSize
	if end < 0 {
		return nil, 0, errCutShort
	}
	trailer := make([]byte, trailerSize)
	if _, err := r.ReadAt(trailer, end); err != nil {
		return nil, 0, err
	}
	if !bytes.HasSuffix(trailer, []byte(magic)) {
		return nil, 0, errCutShort
	}
	digest := sha256.New()
	if _, err := io.Copy(digest, io.NewSectionReader(r, 0, size-sealSize)); err != nil {
		return nil, 0, err
	}
	hostSize = int64(binary.LittleEndian.Uint64(trailer))
	if !bytes.HasPrefix(trailer[8:], digest.Sum(nil)) || hostSize < 0 || hostSize > end || end-hostSize > MaxPayload {
		return nil, 0, errDamaged
	}
	payload = make([]byte, end-hostSize)
	_, err = r.ReadAt(payload, hostSize)
	return payload, hostSize, err
}

func seal(host, payload []byte) []byte {
	file := binary.LittleEndian.AppendUint64(slices.Concat(host, payload), uint64(len(host)))
	digest := sha256.Sum256(file)
	return append(append(file, digest[:]...), magic...)
}

// Write replaces the file at path all at once, so it may be one that is running.
func (p *Pack) Write(path string, host *Binary) error {
	payload := p.Encode()
	if len(payload) > MaxPayload {
		return fmt.Errorf("the modules are larger than a packed file may hold, %d MiB", MaxPayload>>20)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return atomicfile.Write(path, seal(host.binary, payload), 0o755)
}
