package avro

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format"
	"github.com/brume-edge/brume/host/internal/format/registry"
)

// A Writer encodes an output's JSON records. It serves one goroutine. An error
// that is not a format.UnfitError comes from the registry, and is worth another try.
type Writer struct {
	encoder encoder
	datum   []byte
	// ownSchema is the schema file's. schema is that, or else the subject's once it is known.
	ownSchema, schema *Schema
	registry          *registry.Client[*Schema]
	subject           string
	// prefix begins every message. With a registry, it is nil until the schema's id is known.
	prefix []byte
}

// NewWriter loads the format's schema file, if any. It uses no network.
// The subject serves if the format's registry names none.
func NewWriter(f record.Format, cacheDir, subject string) (*Writer, error) {
	w := &Writer{subject: cmp.Or(f.Text("schema_registry.subject"), subject)}
	var err error
	if w.ownSchema, err = load(f); err != nil {
		return nil, err
	}
	w.schema = w.ownSchema
	if w.registry, err = newRegistry(f, cacheDir); err != nil {
		return nil, err
	}
	switch {
	case w.schema == nil && w.registry == nil:
		return nil, errors.New(`writing format "avro" needs a schema file or a schema registry`)
	case w.registry != nil && w.subject == "":
		return nil, registry.ErrNoSubject
	}
	return w, nil
}

// AppendMessage appends doc as a datum, in Confluent's framing if there is a registry.
func (w *Writer) AppendMessage(ctx context.Context, dst, doc []byte) ([]byte, error) {
	if err := w.resolve(ctx); err != nil {
		return dst, err
	}
	out, err := w.encoder.append(append(dst, w.prefix...), w.schema, doc)
	if err != nil {
		return dst, format.Unfit(err)
	}
	return out, nil
}

// resolve settles the schema and its id for the rest of the run.
func (w *Writer) resolve(ctx context.Context) (err error) {
	switch {
	case w.registry == nil || w.prefix != nil:
	case w.ownSchema != nil:
		w.prefix, err = w.registry.Register(ctx, w.subject, registry.Part{Text: w.ownSchema.text})
	default:
		w.schema, w.prefix, err = w.registry.Latest(ctx, w.subject)
	}
	return err
}

// A fileWriter encodes records for a container file. Each gets an uncompressed block
// of its own, so that the file is whole after any record.
type fileWriter struct {
	writer *Writer
	// header is nil until the file has one.
	header *Header
}

// File starts a container file, or goes on with the one that begins with head.
// With no schema file, one that has begun keeps its own schema.
func (w *Writer) File(head []byte) (format.AppendFunc, error) {
	if len(head) == 0 {
		return (&fileWriter{writer: w}).append, nil
	}
	h, err := ParseHeader(head, 0)
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot add to the file: %w; move it away or choose another path", err)
	case h.codec != "null":
		return nil, fmt.Errorf(
			"cannot add to the file, which is compressed with %s; move it away or choose another path", h.codec)
	case w.ownSchema != nil && w.ownSchema.fingerprint != h.Schema.fingerprint:
		return nil,
			errors.New("cannot add to the file, which has another Avro schema; move it away or choose another path")
	}
	return (&fileWriter{w, h}).append, nil
}

// append appends doc, after the header if the file has none yet.
func (f *fileWriter) append(ctx context.Context, dst, doc []byte) (_ []byte, err error) {
	w, h := f.writer, f.header
	if h == nil {
		if w.schema == nil {
			if err := w.resolve(ctx); err != nil {
				return dst, err
			}
		}
		h = newHeader(w.schema)
	}
	if w.datum, err = w.encoder.append(w.datum[:0], h.Schema, doc); err != nil {
		return dst, format.Unfit(err)
	}
	if f.header == nil {
		f.header, dst = h, h.appendTo(dst)
	}
	return h.appendBlock(dst, w.datum), nil
}
