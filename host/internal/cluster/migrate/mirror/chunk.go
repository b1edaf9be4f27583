// Package mirror copies a store that goes on taking commits, and proves that the copy is the same.
package mirror

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/cluster/changelist"
	"github.com/brume-edge/brume/host/internal/state/store"
)

const (
	version = 1
	// A chunk is full at chunkSize bytes, which is small because commits wait while it is read. Its last entry may take
	// it up to MaxChunk.
	chunkSize = 256 << 10
	MaxChunk  = 256 << 20
)

// A Checksum counts a store's entries and sums their digests. A sum follows each change
// at once, so two stores can be compared without being read again.
type Checksum struct {
	Entries int64
	Sum     [2]uint64
}

func (t Checksum) String() string {
	return fmt.Sprintf("%d entries with digest %016x%016x", t.Entries, t.Sum[0], t.Sum[1])
}

// add includes an entry, or with a sign of -1 removes it. A nil value stands for no entry.
func (t *Checksum) add(sign int64, key, value []byte) {
	if value == nil {
		return
	}
	var room [256]byte
	digest := sha256.Sum256(append(wire.Bytes(room[:0], key), value...))
	t.Entries += sign
	t.Sum[0] += uint64(sign) * binary.LittleEndian.Uint64(digest[:])
	t.Sum[1] += uint64(sign) * binary.LittleEndian.Uint64(digest[8:])
}

// A Chunk is some changes on their way to the copy.
type Chunk struct {
	// Changes name no key twice.
	Changes []store.Change
	// Whole says that these changes make the copy equal to the source, which has this Tally.
	Whole    bool
	Checksum Checksum
}

// Encode returns the version, Whole, the Tally and the changes.
func (p *Chunk) Encode() []byte {
	out := wire.Int(wire.Bool([]byte{version}, p.Whole), p.Checksum.Entries)
	out = wire.Uint(wire.Uint(out, p.Checksum.Sum[0]), p.Checksum.Sum[1])
	return changelist.Append(out, p.Changes)
}

// Decode undoes Encode. The Chunk shares the data's memory.
func Decode(data []byte) (*Chunk, error) {
	r := wire.NewReader(data, version)
	p := &Chunk{Whole: r.Bool(), Checksum: Checksum{r.Int(), [2]uint64{r.Uint(), r.Uint()}}}
	var err error
	p.Changes, err = changelist.Read(nil, &r, chunkSize)
	return p, err
}
