// Package pack reads and writes executables that hold a pipeline.
//
// A packed file is a Brume binary, whose mark is set, and then:
//
//	payload    the format's version as one byte, the pipeline's file name, its text,
//	           and for each file: its data, the number of its options, and their names
//	host size  8 bytes, little-endian
//	digest     SHA-256 of all that comes before it
//	magic      8 bytes
//
// In the payload, numbers are unsigned varints and every text comes after its length.
package pack

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/brume-edge/brume/host/internal/base/wire"
)

// version is the newest format, in which files are written.
const version = 1

// MaxPayload bounds the bytes of a pipeline and its files, which are held in memory.
const MaxPayload = 512 << 20

// A Pack is a pipeline with the files that belong to it.
type Pack struct {
	// Name is the pipeline file's name, without its folder.
	Name string
	// Text still has its variables.
	Text []byte
	// Files has the modules and schemas, by the option that names each, such as "actor.edges.wasm".
	Files map[string][]byte
}

// Encode returns the payload. It stores a file once, however many options name it.
func (p *Pack) Encode() []byte {
	out := appendText(appendText([]byte{version}, p.Name), p.Text)
	for rest := slices.Sorted(maps.Keys(p.Files)); len(rest) > 0; {
		data := p.Files[rest[0]]
		var same, other []string
		for _, option := range rest {
			if bytes.Equal(p.Files[option], data) {
				same = append(same, option)
			} else {
				other = append(other, option)
			}
		}
		out = binary.AppendUvarint(appendText(out, data), uint64(len(same)))
		for _, option := range same {
			out = appendText(out, option)
		}
		rest = other
	}
	return out
}

func appendText[T string | []byte](out []byte, text T) []byte {
	return append(binary.AppendUvarint(out, uint64(len(text))), text...)
}

var errMalformed = errors.New("the packed pipeline is malformed; pack it again")

// Decode undoes Encode. The Pack shares the payload's memory.
func Decode(payload []byte) (*Pack, error) {
	if len(payload) == 0 {
		return nil, errMalformed
	}
	if payload[0] != version {
		return nil, fmt.Errorf("it is packed in format %d, and this Brume reads format %d; use a newer Brume",
			payload[0], version)
	}
	r := wire.NewReader(payload, version)
	text := func() []byte { return r.Take(r.Count()) }
	p := &Pack{Name: string(text()), Text: text(), Files: map[string][]byte{}}
	for r.More() {
		data := text()
		for range r.Count() {
			p.Files[string(text())] = data
		}
	}
	if r.Err() != nil {
		return nil, errMalformed
	}
	return p, nil
}
