// Package framing cuts a file or a pipe into messages. They point into large
// buffers that are reused, so a message costs neither an allocation nor a copy.
package framing

import (
	"fmt"
	"io"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// Options say how to read one stream.
type Options struct {
	// Format with no name is JSON, with advice to name it if the stream is not.
	Format record.Format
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

// A Mark is a place between two messages. The zero value is the start.
type Mark struct {
	// Offset counts bytes, after any conversion from UTF-16, and Line the lines before them.
	Offset, Line int64
	// State belongs to the format.
	State uint64
	// Taken is not 0 if the message at Offset was read although only the end of the
	// stream ended it. It is one more than its size: if that changes, it is read again.
	Taken int64
}

// A cutter finds one format's messages in Reader.data.
type cutter interface {
	// head consumes what precedes the first message, or reports that it needs more data.
	// It also runs before going on from a Mark.
	head(r *Reader) (ok bool, err error)
	// cut emits messages until the batch is full or it needs more data.
	cut(r *Reader) error
}

var formats = map[string]struct {
	newCutter func(Options) cutter
	// text formats may have a byte order mark, and be in UTF-16.
	text bool
}{
	"":                {newJSONCutter, true},
	record.FormatJSON: {newJSONCutter, true},
	record.FormatCSV:  {newCSVCutter, true},
	record.FormatRaw:  {newRawCutter, false},
	record.FormatAvro: {newAvroCutter, false},
}

// A Reader reads one stream. It serves one goroutine.
type Reader struct {
	window
	options Options
	source  *record.Source
	cutter  cutter
	text    bool
	started bool

	line  int64
	state uint64
	batch *Batch
	// taken is Options.From.Taken until the first message has been cut.
	taken int64
	// skipped is the oversized message that is being passed over, if any.
	skipped *oversized
	notes   []string
	// err ends the stream once the messages before it have been delivered.
	err error
}

// NewReader returns a Reader of src, which is at the start of the stream. If src
// is an io.Seeker, going on from a Mark does not read what lies before it.
func NewReader(src io.Reader, o Options) (*Reader, error) {
	format, ok := formats[o.Format.Name]
	if !ok {
		return nil, fmt.Errorf("format %q cannot be read from a file or a pipe", o.Format.Name)
	}
	if o.Format.MaxSize <= 0 {
		o.Format.MaxSize = record.DefaultMaxSize
	}
	return &Reader{
		window:  window{src: src, pipe: o.Pipe, maxSize: o.Format.MaxSize},
		options: o,
		source:  &record.Source{Name: o.Name, Unit: "line"},
		cutter:  format.newCutter(o),
		text:    format.text,
	}, nil
}

// Read returns at least one message, or an error, after which the Reader is
// spent. That is io.EOF at the end of the stream.
func (r *Reader) Read() (*Batch, error) {
	if !r.started {
		r.started, r.err = true, r.start()
	}
	r.batch = batches.Get().(*Batch)
	for r.err == nil {
		r.err = r.cutter.cut(r)
		if len(r.batch.Messages) > 0 {
			r.batch.chunk = r.chunk.hold()
			r.batch.Notes, r.notes = r.notes, nil
			return r.batch, nil
		}
		if r.err == nil {
			r.err = r.fill()
		}
	}
	r.batch.Release()
	r.chunk.release()
	r.chunk, r.data = nil, nil
	return nil, r.err
}

func (r *Reader) start() error {
	if err := r.fill(); err != nil {
		return err
	}
	if r.text {
		if err := r.decodeText(); err != nil {
			return err
		}
	}
	for {
		ok, err := r.cutter.head(r)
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
	from := r.options.From
	if from == (Mark{}) || from.Offset < r.offset {
		return nil
	}
	r.line, r.state, r.taken, r.notes = from.Line, from.State, from.Taken, nil
	return r.skipTo(from.Offset)
}

// full reports whether a cutter is to stop.
func (r *Reader) full() bool { return len(r.batch.Messages) >= stream.MaxMessages }

// An extent is the room that a message takes at the start of Reader.data.
type extent struct {
	// size is the message's own, and used includes what ends it. breaks counts the line breaks in that.
	size, used, breaks int
	// open is true if only the end of the stream ends it.
	open bool
}

// emit consumes a message, and returns it for a cutter to add to, or nil if it was
// read before. A cutter sets the state that follows a message first, unless it is open.
func (r *Reader) emit(e extent) *record.Message {
	m := record.Message{
		Payload: r.data[:e.size:e.size], Meta: r.options.Meta, Origin: record.Origin{Source: r.source, At: r.line + 1},
	}
	offset, size := r.offset, int64(e.size)
	if r.skipped != nil || e.size > r.maxSize {
		offset, size = r.refuse(&m, e.size)
	}
	r.consume(e.used)
	r.line += int64(e.breaks)
	r.batch.Mark = Mark{Offset: r.offset, Line: r.line, State: r.state}
	if e.open {
		r.batch.Mark = Mark{Offset: offset, Line: m.Origin.At - 1, State: r.state, Taken: size + 1}
	}
	if taken := r.taken; taken != 0 {
		if r.taken = 0; taken == size+1 {
			return nil
		} else if taken > 1 {
			r.notes = append(r.notes,
				fmt.Sprintf("line %d was unfinished when it was last read; reading it again", m.Origin.At))
		}
	}
	r.batch.Messages = append(r.batch.Messages, m)
	return &r.batch.Messages[len(r.batch.Messages)-1]
}
