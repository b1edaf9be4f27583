// Package encode turns the records in an outbox into the bytes that an output sends.
package encode

import (
	"context"
	"errors"
	"fmt"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// Options are an output's choices of encoding.
type Options struct {
	Format record.Format
	// Fields, if any, are the only fields kept. IDField, if set, receives the record's ID.
	Fields  []string
	IDField string
	// CacheDir is a folder for schemas, or empty.
	CacheDir string
	// Subject is the registry subject, unless Format names one.
	Subject string
}

// A codec writes one format. Its documents have been through fields and id_field.
type codec interface {
	// appendMessage appends a message that stands alone.
	appendMessage(ctx context.Context, dst, doc []byte) ([]byte, error)
	// openFile goes on with a file that starts with head, as Encoder.File says.
	openFile(head []byte) (appendFunc, error)
}

// An appendFunc appends one record of a file, after the file's header if it has none yet.
type appendFunc func(ctx context.Context, dst, doc []byte) ([]byte, error)

var formats = map[string]struct {
	newCodec func(Options) (codec, error)
	// verbatim formats send a document as it is. binary ones make files that are not lines.
	verbatim, binary bool
}{
	"":                {newCodec: newJSON, verbatim: true},
	record.FormatJSON: {newCodec: newJSON, verbatim: true},
	record.FormatRaw:  {newCodec: newRaw, verbatim: true},
	record.FormatCSV:  {newCodec: newCSV},
	record.FormatAvro: {newCodec: newAvro, binary: true},
}

// An Encoder encodes the records of one output. It serves one goroutine.
type Encoder struct {
	shaper           *shaper
	codec            codec
	verbatim, binary bool
}

// New checks the options and returns their Encoder. It uses no network.
func New(o Options) (*Encoder, error) {
	format, ok := formats[o.Format.Name]
	if !ok {
		return nil, fmt.Errorf("format %q cannot be written", o.Format.Name)
	}
	codec, err := format.newCodec(o)
	if err != nil {
		return nil, err
	}
	return &Encoder{newShaper(o), codec, format.verbatim, format.binary}, nil
}

// Message encodes a record for a broker. A nil or empty payload, and one that
// needs no change, is returned itself, so the result must not become the next
// dst. Any other is built in the spare capacity of dst, if it fits.
func (e *Encoder) Message(ctx context.Context, dst, payload, id []byte) ([]byte, error) {
	if len(payload) == 0 || e.verbatim && e.shaper == nil {
		return payload, nil
	}
	doc, err := e.shaper.shape(payload, id)
	if err != nil {
		return nil, err
	}
	return e.codec.appendMessage(ctx, dst[len(dst):], doc)
}

// Lines reports whether files in this format are lines of text.
func (e *Encoder) Lines() bool { return !e.binary }

// HeadSize is how much of an existing file's start Encoder.File needs.
const HeadSize = 1 << 20

// A File encodes records one after another, for a file or standard output.
type File struct {
	shaper *shaper
	append appendFunc
}

// File starts a file, or goes on with one that begins with head. It fails if
// the records cannot be added to what is there.
func (e *Encoder) File(head []byte) (*File, error) {
	appendDoc, err := e.codec.openFile(head)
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

type unfitError struct{ error }

func (u unfitError) Unwrap() error { return u.error }

// unfit marks an error as the record's own fault.
func unfit(err error) error { return unfitError{err} }

// IsUnfit reports whether err says that a record can never be encoded. After any
// other error it is worth trying again.
func IsUnfit(err error) bool { return errors.As(err, new(unfitError)) }
