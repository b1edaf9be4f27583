package file

import (
	"maps"
	"slices"

	"github.com/brume-edge/brume/host/internal/base/wire"
)

// An archivePosition has the fingerprint of some of an archive's files, up to the last record delivered, and the run
// whose records may follow those. A compressed file's has only the size, as it is unpacked.
type archivePosition struct {
	run   string
	files map[string]fingerprint
}

func (p archivePosition) encode() []byte {
	dst := wire.String([]byte{archiveVersion}, p.run)
	for _, name := range slices.Sorted(maps.Keys(p.files)) {
		f := p.files[name]
		dst = wire.Uint(wire.Uint(wire.Uint(wire.String(dst, name), uint64(f.size)), uint64(f.head)), uint64(f.rest))
	}
	return dst
}

func parseArchivePosition(position []byte) (archivePosition, error) {
	// A single file's position is left from before the path was edited.
	if len(position) == 0 || position[0] > 0 && position[0] <= outputVersion {
		return archivePosition{}, nil
	}
	r := wire.NewReader(position, archiveVersion)
	p := archivePosition{r.Text(), map[string]fingerprint{}}
	for r.More() {
		name, f := r.Text(), fingerprint{int64(r.Uint()), uint32(r.Uint()), uint32(r.Uint())}
		if p.files[name] = f; f.size < 0 {
			return p, errPosition
		}
	}
	if r.Err() != nil {
		return p, errPosition
	}
	return p, nil
}
