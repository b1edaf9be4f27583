package format

import (
	"bytes"
	"fmt"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// A Framer finds the messages in one file or pipe. It does no reading: it returns when it needs more data.
type Framer interface {
	// Head consumes what precedes the first message, or reports that it needs more data.
	// It also runs before resuming from a Mark.
	Head(*Stream) (ok bool, err error)
	// Cut emits messages until the stream is Full or it needs more data.
	Cut(*Stream) error
}

// A SectionFramer is a Framer whose stream may have further headers, each in force until the next.
type SectionFramer interface {
	// Section returns the offset of the header that is in force in a Mark's State, or 0 for the first.
	Section(state uint64) int64
	// Reopen reads that header again, without consuming it, or reports that it needs more data.
	// It returns the state to go on in.
	Reopen(s *Stream, state uint64) (next uint64, ok bool)
}

// A Mark is a place between two messages. The zero value is the start. Marks are stored in positions.
type Mark struct {
	// Offset counts bytes, after any conversion to UTF-8, and Line the lines before them.
	Offset, Line int64
	// The low 52 bits of State belong to the format, and the others to package framing.
	State uint64
	// Taken is 0 unless the message at Offset was delivered without its terminator, at the end of the stream.
	// It is then that message's size plus one. If the size has changed on resuming, the message is read again.
	Taken int64
}

// A Stream is a Framer's view of a file or pipe: the bytes that are waiting, and the messages cut from them.
type Stream struct {
	// Format has a MaxSize. A Framer must emit or drop Data before it grows far past that.
	Format record.Format
	// Source and Meta go with every message.
	Source *record.Source
	Meta   record.Meta
	// Whole asks for the whole stream as one message. Pipe is true if a read may wait for a writer.
	Whole, Pipe bool

	// Data has been read but not consumed. EOF is true if nothing follows it.
	Data []byte
	EOF  bool
	// Mark is where Data starts. Its Taken lasts until the first message after resuming has been cut.
	Mark

	// Messages are those of the next batch, and After is the place after the last of them.
	Messages []record.Message
	After    Mark
	// Notes are remarks for the log.
	Notes []string

	// skipped is the oversized message that is being passed over, if any.
	skipped *oversized
}

// Consume drops n bytes from the start of Data.
func (s *Stream) Consume(n int) {
	s.Data = s.Data[n:]
	s.Offset += int64(n)
}

// Full reports whether the batch has enough messages.
func (s *Stream) Full() bool { return len(s.Messages) >= stream.MaxMessages }

// An Extent is the room that a message takes at the start of Stream.Data.
type Extent struct {
	// Size is the message's own, and Used includes its terminator. Breaks counts the line breaks in Used.
	Size, Used, Breaks int
	// Open is true if it has no terminator, because the stream ends there.
	Open bool
}

// NextLine finds the line that Data starts with. Its Size leaves out an LF or CRLF.
func (s *Stream) NextLine() (e Extent, ok bool) {
	n := bytes.IndexByte(s.Data, '\n')
	if e = (Extent{Size: n, Used: n + 1, Breaks: 1}); n < 0 {
		e = Extent{Size: len(s.Data), Used: len(s.Data), Open: true}
	}
	if e.Size > 0 && s.Data[e.Size-1] == '\r' {
		e.Size--
	}
	if n < 0 && !s.EOF {
		s.DropIfOversized(e.Size)
		return e, false
	}
	return e, s.Pending()
}

// Emit consumes a message and returns it, so that the Framer can set its Layout or Err. It returns nil for one
// that was delivered before resuming. Unless the message is Open, first set State to the one that follows it.
func (s *Stream) Emit(e Extent) *record.Message {
	m := record.Message{
		Payload: s.Data[:e.Size:e.Size], Meta: s.Meta, Origin: record.Origin{Source: s.Source, At: s.Line + 1},
	}
	offset, size := s.Offset, int64(e.Size)
	if s.skipped != nil || e.Size > s.Format.MaxSize {
		offset, size = s.refuse(&m, e.Size)
	}
	s.Consume(e.Used)
	s.Line += int64(e.Breaks)
	s.After = Mark{Offset: s.Offset, Line: s.Line, State: s.State}
	if e.Open {
		s.After = Mark{Offset: offset, Line: m.Origin.At - 1, State: s.State, Taken: size + 1}
	}
	if taken := s.Taken; taken != 0 {
		if s.Taken = 0; taken == size+1 {
			return nil
		} else if taken > 1 {
			s.Notes = append(s.Notes,
				fmt.Sprintf("line %d was unfinished when it was last read; reading it again", m.Origin.At))
		}
	}
	s.Messages = append(s.Messages, m)
	return &s.Messages[len(s.Messages)-1]
}
