package avro

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"time"

	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/base/retry"
	"github.com/brume-edge/brume/host/internal/core/record"
)

// What begins a message: a zero and a schema's id in Confluent's framing, or this
// marker and a schema's fingerprint in the single-object encoding.
const (
	confluentSize    = 5
	singleObject     = "\xc3\x01"
	singleObjectSize = 10
)

const (
	// maxKnown bounds the schemas in memory that were found by id, and again those from containers.
	maxKnown = 256
	// unknownFor is how long an id is taken to be unknown before the registry is asked again.
	unknownFor = 10 * time.Second
	// The waits between requests to a registry that is down.
	firstRetry, lastRetry = 100 * time.Millisecond, 30 * time.Second
)

// A Reader finds the data in an input's messages. It serves one goroutine.
type Reader struct {
	format   record.Format
	log      *slog.Logger
	schema   *Schema
	registry *registry

	byID   map[uint32]answer
	byText map[string]*Schema
}

// An answer is a schema, or why there is none and since when.
type answer struct {
	schema *Schema
	err    error
	at     time.Time
}

// NewReader loads the format's schema file, if any. It uses no network.
func NewReader(format record.Format, cacheDir string, log *slog.Logger) (*Reader, error) {
	r := &Reader{format: format, log: log, byID: map[uint32]answer{}, byText: map[string]*Schema{}}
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
	case r.registry != nil && len(message) >= confluentSize && message[0] == 0:
		s, err := r.lookUp(ctx, binary.BigEndian.Uint32(message[1:]))
		if err != nil {
			return err
		}
		yield(message[confluentSize:], s)
	case r.schema != nil && isSingleObject && binary.LittleEndian.Uint64(message[2:]) == r.schema.fingerprint:
		yield(message[singleObjectSize:], r.schema)
	case r.registry != nil:
		return errors.New("the message does not begin with a zero byte and a schema's id; " +
			"if its sender uses no registry, set schema alone")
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

// lookUp finds a schema in memory, on disk or in the registry.
func (r *Reader) lookUp(ctx context.Context, id uint32) (*Schema, error) {
	if known, ok := r.byID[id]; ok && (known.err == nil || time.Since(known.at) < unknownFor) {
		return known.schema, known.err
	}
	name := "id-" + strconv.FormatUint(uint64(id), 10)
	s, _ := r.registry.cache.get(name, r.format.MaxDepth)
	var err error
	if s == nil {
		if s, err = r.fetch(ctx, id); err == nil {
			if err := r.registry.cache.put(name, s, id); err != nil {
				r.log.Warn("cannot keep a schema on disk, so the next start will need the registry",
					"id", id, "error", err)
			}
		} else if ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	r.remember(id, answer{s, err, time.Now()})
	return s, err
}

// remember forgets an unknown id first, so that a flood of those cannot push out the schemas.
func (r *Reader) remember(id uint32, a answer) {
	if len(r.byID) == maxKnown {
		var victim uint32
		for victim = range r.byID {
			if r.byID[victim].err != nil {
				break
			}
		}
		delete(r.byID, victim)
	}
	r.byID[id] = a
}

// fetch asks until the registry gives a schema or says that it has none.
func (r *Reader) fetch(ctx context.Context, id uint32) (*Schema, error) {
	for pauses := retry.Backoff(firstRetry, lastRetry); ; {
		s, err := r.registry.byID(ctx, id)
		if _, final := errors.AsType[unusableError](err); final || err == nil || ctx.Err() != nil {
			return s, err
		}
		wait := pauses.NextBackOff().Round(time.Millisecond)
		r.log.Warn("waiting for a schema; nothing is dropped", "id", id, "error", err, "retry_in", wait)
		if !chans.Sleep(ctx, wait) {
			return nil, ctx.Err()
		}
	}
}
