// Package mirror copies a store that goes on taking commits, and proves that the copy is the same.
package mirror

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/state/store"
)

const (
	version = 1
	// A parcel is full at parcelSize bytes, which is small because commits wait while it is read.
	// Its last entry may take it up to MaxParcel.
	parcelSize = 256 << 10
	MaxParcel  = 256 << 20
)

// A Tally counts a store's entries and sums their digests. A sum follows each change
// at once, so two stores can be compared without being read again.
type Tally struct {
	Entries int64
	Sum     [2]uint64
}

func (t Tally) String() string {
	return fmt.Sprintf("%d entries with digest %016x%016x", t.Entries, t.Sum[0], t.Sum[1])
}

// add counts an entry in, or with a sign of -1 out. A nil value is no entry.
func (t *Tally) add(sign int64, key, value []byte) {
	if value == nil {
		return
	}
	var room [256]byte
	digest := sha256.Sum256(append(wire.Bytes(room[:0], key), value...))
	t.Entries += sign
	t.Sum[0] += uint64(sign) * binary.LittleEndian.Uint64(digest[:])
	t.Sum[1] += uint64(sign) * binary.LittleEndian.Uint64(digest[8:])
}

// A Parcel is some changes on their way to the copy.
type Parcel struct {
	// Changes name no key twice.
	Changes []store.Change
	// Whole says that with them the copy is the same as the store, which has this Tally.
	Whole bool
	Tally Tally
}

// Encode returns the version, Whole, the Tally, and each change's key and value, as package wire writes them.
func (p *Parcel) Encode() []byte {
	out := wire.Int(wire.Bool([]byte{version}, p.Whole), p.Tally.Entries)
	out = wire.Uint(wire.Uint(out, p.Tally.Sum[0]), p.Tally.Sum[1])
	for _, c := range p.Changes {
		out = wire.Bytes(wire.Bytes(out, c.Key), c.Value)
	}
	return out
}

// Decode undoes Encode. The Parcel shares the data's memory.
func Decode(data []byte) (*Parcel, error) {
	r := wire.NewReader(data, version)
	p := &Parcel{Whole: r.Bool(), Tally: Tally{r.Int(), [2]uint64{r.Uint(), r.Uint()}}}
	for r.More() {
		c := store.Change{Key: r.Bytes(), Value: r.Bytes()}
		if len(c.Key) == 0 || c.Value != nil && len(c.Value) == 0 || len(p.Changes) == parcelSize {
			return nil, wire.ErrMalformed
		}
		p.Changes = append(p.Changes, c)
	}
	return p, r.Err()
}
