package avro

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/registry"
)

// A message in the single-object encoding begins with this marker and its schema's fingerprint.
const (
	singleObject     = "\xc3\x01"
	singleObjectSize = 10
)

// maxKnown bounds the containers' schemas that are kept in memory.
const maxKnown = 256

// A Reader finds the data in an input's messages. It serves one goroutine.
type Reader struct {
	format   record.Format
	log      *slog.Logger
	schema   *Schema
	registry *registry.Client[*Schema]
	byText   map[string]*Schema
}

// NewReader loads the format's schema file, if any. It uses no network.
func NewReader(format record.Format, cacheDir string, log *slog.Logger) (*Reader, error) {
	r := &Reader{format: format, log: log, byText: map[string]*Schema{}}
	var err error
	if r.schema, err = load(format); err != nil {
		return nil, err
	}
	if r.registry, err = newRegistry(format, cacheDir); err != nil {
		return nil, err
	}
	return r, nil
}

// Rows calls yield with each datum in a message, and its schema. The datum's
// Extractor checks it. While the registry is needed and down, Rows waits for it or for ctx.
func (r *Reader) Rows(ctx context.Context, message []byte, yield func(datum []byte, schema record.Layout)) error {
	isSingleObject := len(message) >= singleObjectSize && bytes.HasPrefix(message, []byte(singleObject))
	switch {
	case bytes.HasPrefix(message, []byte(magic)):
		return r.container(message, yield)
	case r.registry != nil && registry.IsFramed(message):
		s, datum, err := r.registry.Unframe(ctx, message, r.log)
		if err != nil {
			return err
		}
		yield(datum, s)
	case r.schema != nil && isSingleObject && binary.LittleEndian.Uint64(message[2:]) == r.schema.fingerprint:
		yield(message[singleObjectSize:], r.schema)
	case r.registry != nil:
		return registry.ErrNotFramed
	case r.schema == nil:
		return errors.New("the message is not an Avro container, so it needs a schema file or a schema registry")
	case isSingleObject && !r.schema.holds(message):
		return fmt.Errorf("the message was written with another schema than %s: its fingerprint is %x",
			r.format.Schema, message[2:singleObjectSize])
	default:
		yield(message, r.schema)
	}
	return nil
}

// holds reports whether datum is valid.
func (s *Schema) holds(datum []byte) bool {
	c := s.cursor(datum)
	c.skip(s.root)
	return c.finish() == nil
}

func (r *Reader) container(message []byte, yield func([]byte, record.Layout)) error {
	h, err := parseHeader(message, r.parse)
	if err != nil {
		return err
	}
	// Unpacked, the whole message must still be within the bound on its size.
	room := cmp.Or(r.format.MaxSize, record.DefaultMaxSize)
	for rest := message[h.Size:]; len(rest) > 0; {
		block, err := h.block(rest, room)
		if err != nil {
			return err
		}
		if room -= max(len(block.rest), block.Left); room < 0 {
			return errors.New("the Avro container holds too many records for one message")
		}
		for rest = rest[block.Size:]; block.Left > 0; {
			datum, err := block.Next()
			if err != nil {
				return err
			}
			yield(datum, h.Schema)
		}
	}
	return nil
}

func (r *Reader) parse(text []byte) (*Schema, error) {
	if s := r.byText[string(text)]; s != nil {
		return s, nil
	}
	s, err := Parse(string(text), r.format.MaxDepth)
	if err != nil {
		return nil, err
	}
	// Senders choose these schemas, so their size is bounded as well as their number.
	size := len(text)
	for known := range r.byText {
		size += len(known)
	}
	if len(r.byText) == maxKnown || size > 2*maxSchemaSize {
		clear(r.byText)
	}
	r.byText[s.text] = s
	return s, nil
}
