// Package framing cuts a file or a pipe into messages. They point into large
// buffers that are reused, so a message costs neither an allocation nor a copy.
package framing

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format"
	"github.com/brume-edge/brume/host/internal/format/formats"
)

// Options say how to read one stream.
type Options struct {
	// Format with no name is JSON, with advice to name it if the stream is not.
	Format record.Format
	// ByName says that only the file's name chose Format. Messages without a layout will then be decoded as JSON.
	ByName bool
	// Name and Meta go with every message.
	Name string
	Meta record.Meta
	// Whole makes the whole stream one raw message.
	Whole bool
	// Pipe is true if a read may wait for a writer. What is there is then delivered first.
	Pipe bool
	// From is a Batch's Mark from an earlier reading of the stream, which may since have grown.
	From Mark
}

// A Mark is a place between two messages.
type Mark = format.Mark

// A Reader reads one stream. It serves one goroutine.
type Reader struct {
	window
	framer format.Framer
	text   bool
	from   Mark
	// section is the offset of the header that is in force at from, unless that is the first.
	section int64
	// charset is what the text is converted from, unless it has a byte order mark.
	charset format.Charset
	// toJSON is set if the messages would not be understood as they are.
	toJSON  format.Decoder
	started bool
	// err ends the stream once the messages before it have been delivered.
	err error
}

// NewReader returns a Reader of src, which is at the start of the stream. If src
// is an io.Seeker, going on from a Mark does not read what lies before it.
func NewReader(src io.Reader, o Options) (*Reader, error) {
	spec, err := formats.Lookup(o.Format.Name)
	if err != nil {
		return nil, err
	}
	if spec.NewFramer == nil {
		return nil, fmt.Errorf("format %q cannot be read from a file or a pipe", spec.Name)
	}
	if o.Format.MaxSize <= 0 {
		o.Format.MaxSize = record.DefaultMaxSize
	}
	source := &record.Source{Name: o.Name, Unit: "line", Decoded: spec.Text}
	stream := format.Stream{Format: o.Format, Source: source, Meta: o.Meta, Whole: o.Whole, Pipe: o.Pipe}
	r := &Reader{window: window{src: src, stream: stream}, framer: spec.NewFramer(), text: spec.Text, from: o.From}
	if hasLayouts := spec.Magic != ""; o.ByName && spec.Binary && !hasLayouts {
		r.toJSON, err = spec.NewDecoder(format.Input{Format: o.Format})
	}
	return r, err
}

// Read returns at least one message, or an error, after which the Reader is
// spent. That is io.EOF at the end of the stream.
func (r *Reader) Read() (*Batch, error) {
	if !r.started {
		r.started, r.err = true, r.start()
	}
	s, batch := &r.stream, batches.Get().(*Batch)
	s.Messages = batch.Messages
	for r.err == nil {
		before := s.Data
		r.err = r.framer.Cut(s)
		if len(s.Messages) > 0 {
			if r.text {
				r.checkText(before[:len(before)-len(s.Data)])
			}
			if r.toJSON != nil {
				r.convert(s.Messages)
			}
			*batch = Batch{Messages: s.Messages, Mark: s.After, Notes: s.Notes, chunk: r.chunk.hold()}
			batch.Mark.State |= stamp(r.charset)
			s.Notes = nil
			return batch, nil
		}
		if r.err == nil {
			r.err = r.fill()
		}
	}
	batch.Release()
	r.chunk.release()
	r.chunk, s.Data = nil, nil
	return nil, r.err
}

func (r *Reader) convert(messages []record.Message) {
	for i := range messages {
		if m := &messages[i]; m.Err == nil {
			m.Err = r.toJSON(context.Background(), m.Payload, func(json []byte, _ record.Layout) {
				m.Payload = bytes.Clone(json)
			})
		}
	}
}

func (r *Reader) start() error {
	if err := r.fill(); err != nil {
		return err
	}
	if framer, ok := r.framer.(format.SectionFramer); ok {
		r.section = framer.Section(r.from.State &^ stampBits)
	}
	if r.text {
		if err := r.decodeText(); err != nil {
			return err
		}
	}
	for {
		ok, err := r.framer.Head(&r.stream)
		if ok {
			break
		}
		if err == nil {
			err = r.fill()
		}
		if err != nil {
			return err
		}
	}
	return r.resume()
}

// resume goes from the end of the head to the Mark.
func (r *Reader) resume() error {
	s, from := &r.stream, r.from
	if from == (Mark{}) || from.Offset < s.Offset {
		return nil
	}
	if r.section > 0 {
		if err := r.skipTo(max(r.section, s.Offset)); err != nil {
			return err
		}
		for {
			state, ok := r.framer.(format.SectionFramer).Reopen(s, from.State)
			if ok {
				from.State = state
				break
			}
			if err := r.fill(); err != nil {
				return err
			}
		}
	}
	s.Line, s.State, s.Taken, s.Notes = from.Line, from.State, from.Taken, nil
	return r.skipTo(from.Offset)
}
