// Package encode turns the records in an outbox into the bytes that an output sends.
package encode

import (
	"context"
	"errors"
	"fmt"

	"github.com/brume-edge/brume/host/internal/format"
	"github.com/brume-edge/brume/host/internal/format/formats"
)

// Options are an output's choices of encoding.
type Options = format.Output

// An Encoder encodes the records of one output. It serves one goroutine.
type Encoder struct {
	spec   *format.Spec
	codec  format.Encoder
	shaper *shaper
}

// New checks the options and returns their Encoder. It uses no network.
func New(o Options) (*Encoder, error) {
	spec, err := formats.Lookup(o.Format.Name)
	if err != nil {
		return nil, err
	}
	if spec.NewEncoder == nil {
		return nil, fmt.Errorf("format %q can be read but not written; choose another", spec.Name)
	}
	codec, err := spec.NewEncoder(o)
	if err != nil {
		return nil, err
	}
	return &Encoder{spec, codec, newShaper(o)}, nil
}

// Message encodes a record for a broker. A nil or empty payload, and one that
// needs no change, is returned itself, so the result must not become the next
// dst. Any other is built in the spare capacity of dst, if it fits.
func (e *Encoder) Message(ctx context.Context, dst, payload, id []byte) ([]byte, error) {
	if len(payload) == 0 || e.codec.Message == nil && e.shaper == nil {
		return payload, nil
	}
	doc, err := e.shaper.shape(payload, id)
	if err != nil {
		return nil, err
	}
	if e.codec.Message == nil {
		return append(dst[len(dst):], doc...), nil
	}
	return e.codec.Message(ctx, dst[len(dst):], doc)
}

// Lines reports whether files in this format are lines of text.
func (e *Encoder) Lines() bool { return !e.spec.Binary }

// HeadSize is how much of an existing file's start Encoder.File needs.
const HeadSize = 1 << 20

// A File encodes records one after another, for a file or standard output.
type File struct {
	shaper *shaper
	append format.AppendFunc
}

// File starts a file, or goes on with one that begins with head. It fails if
// the records cannot be added to what is there.
func (e *Encoder) File(head []byte) (*File, error) {
	if e.codec.File == nil {
		return nil, fmt.Errorf("format %q cannot be written to a file or a pipe; choose another", e.spec.Name)
	}
	appendDoc, err := e.codec.File(head)
	if err != nil {
		return nil, err
	}
	return &File{e.shaper, appendDoc}, nil
}

// Append appends a whole record, after the header if the file has none yet. The
// bytes depend only on the record and the header, which is how an output knows
// them again after a crash. With an error, dst is returned unchanged.
func (f *File) Append(ctx context.Context, dst, payload, id []byte) ([]byte, error) {
	doc, err := f.shaper.shape(payload, id)
	if err != nil {
		return dst, err
	}
	out, err := f.append(ctx, dst, doc)
	if err != nil {
		return dst, err
	}
	return out, nil
}

// IsUnfit reports whether err says that a record can never be encoded. After any
// other error it is worth trying again.
func IsUnfit(err error) bool {
	_, unfit := errors.AsType[format.UnfitError](err)
	return unfit
}
