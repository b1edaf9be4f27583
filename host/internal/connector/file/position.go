package file

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/brume-edge/brume/host/internal/format/framing"
)

// The first bytes of an input's and an output's position.
// A followed input writes the same bookmarks under followVersion, and then has one for each rotated file too.
const (
	followVersion = 2
	inputVersion  = 1
	outputVersion = 2
	// An output has archiveVersion if its path depends on the record, or is compressed.
	archiveVersion = 3
)

var errPosition = errors.New(
	"the stored position is damaged, or was not written by this version of the file component; " +
		"use the version that wrote it, or give the node a new name to start afresh")

// A bookmark says how far one file has been read. An input's position is a list of them.
type bookmark struct {
	// name is a sum of the file's name.
	name uint32
	fingerprint
	mark framing.Mark
	// done is true if all that the fingerprint covers has been read.
	done bool
}

// append appends the bookmark, if there is one.
func (b *bookmark) append(dst []byte) []byte {
	if b == nil {
		return dst
	}
	dst = b.fingerprint.append(binary.LittleEndian.AppendUint32(dst, b.name))
	var done uint64
	if b.done {
		done = 1
	}
	for _, n := range [...]uint64{
		uint64(b.mark.Offset), uint64(b.mark.Line), b.mark.State, uint64(b.mark.Taken), done,
	} {
		dst = binary.AppendUvarint(dst, n)
	}
	return dst
}

func parseBookmarks(position []byte) ([]*bookmark, error) {
	if len(position) == 0 {
		return nil, nil
	}
	p := parser{rest: position[1:], failed: position[0] != inputVersion && position[0] != followVersion}
	var bookmarks []*bookmark
	for len(p.rest) > 0 && !p.failed {
		bookmarks = append(bookmarks, &bookmark{
			name:        p.sum(),
			fingerprint: p.fingerprint(),
			mark: framing.Mark{
				Offset: p.number(), Line: p.number(), State: uint64(p.number()), Taken: p.number(),
			},
			done: p.number() == 1,
		})
	}
	if p.failed {
		return nil, errPosition
	}
	return bookmarks, nil
}

// An outputPosition is the fingerprint of an output's file, up to the last record delivered, and the run whose
// records may follow that. Version 1 has no run.
type outputPosition struct {
	fingerprint
	run string
}

func (o outputPosition) encode() []byte { return append(o.append([]byte{outputVersion}), o.run...) }

func parseOutputPosition(position []byte) (outputPosition, error) {
	p := parser{rest: position[1:], failed: position[0] == 0 || position[0] > outputVersion}
	o := outputPosition{fingerprint: p.fingerprint()}
	if o.run = string(p.rest); p.failed || position[0] == 1 && o.run != "" {
		return o, errPosition
	}
	return o, nil
}

type parser struct {
	rest   []byte
	failed bool
}

func (p *parser) number() int64 {
	n, size := binary.Uvarint(p.rest)
	if size <= 0 || n > math.MaxInt64 {
		p.failed = true
		return 0
	}
	p.rest = p.rest[size:]
	return int64(n)
}

func (p *parser) sum() uint32 {
	if len(p.rest) < 4 {
		p.failed = true
		return 0
	}
	sum := binary.LittleEndian.Uint32(p.rest)
	p.rest = p.rest[4:]
	return sum
}

func (p *parser) fingerprint() fingerprint { return fingerprint{p.number(), p.sum(), p.sum()} }
