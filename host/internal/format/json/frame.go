package json

import (
	"bytes"
	"errors"

	"github.com/brume-edge/brume/host/internal/format"
)

// The states of a JSON stream. They are stored in positions.
const (
	// Nothing is known yet.
	stateStart = iota
	// The first object was on one line, and what follows it will tell.
	stateFirst
	// A line from { to } is taken for one record without a look inside.
	stateLines
	// Objects span lines or share them.
	stateValues
	// The records are the elements of an array.
	stateArray
)

// ErrNotJSON is the error for a stream that has no format set, and is not JSON.
var ErrNotJSON = errors.New(`this is not JSON; set format, such as "csv", "avro" or "raw"`)

var (
	errGzip      = errors.New("this is gzip; unpack it first, as with zcat")
	errOpenArray = errors.New("the array has no closing ]; the file may have been cut short")
)

type framer struct {
	// indent counts the white space between the last line break and the current value.
	indent int
	// scan is in use while a value has been begun.
	scan     boundary
	scanning bool
	done     bool
}

// Head refuses a file that is not JSON, if the user named no format, before any of it is consumed.
func (f *framer) Head(s *format.Stream) (bool, error) {
	const enough = 20
	seen := 0
	for line := range bytes.Lines(s.Data) {
		line = bytes.TrimSpace(bytes.TrimLeft(line, "\x00"))
		if len(line) == 0 {
			continue
		}
		if s.Format.Name != "" || s.Pipe || line[0] == '{' || line[0] == '[' || isMendable(line) {
			return true, nil
		}
		if seen++; seen == enough {
			break
		}
	}
	if seen > 0 {
		return false, ErrNotJSON
	}
	return true, nil
}

func (f *framer) Cut(s *format.Stream) error {
	for !s.Full() && !f.done {
		if s.State == stateLines && !f.scanning && len(s.Data) > 0 && s.Data[0] == '{' && !s.Skipping() {
			e, ok := s.NextLine()
			if !ok {
				return nil
			}
			if s.Data[e.Size-1] == '}' && !e.Open || e.Size > s.Format.MaxSize {
				s.Emit(e)
				f.indent = 0
				continue
			}
		}
		if !f.step(s) {
			break
		}
	}
	return nil
}

// step consumes some white space, a bracket or a message, unless it needs more data.
func (f *framer) step(s *format.Stream) bool {
	switch {
	case f.scanning:
		return f.value(s)
	case s.Skipping():
		return f.line(s)
	case len(s.Data) == 0:
		if f.done = s.EOF; f.done && s.State == stateArray {
			if m := s.Emit(format.Extent{Open: true}); m != nil {
				m.Err = errOpenArray
			}
		}
		return false
	}
	switch first := s.Data[0]; {
	case first == '\n':
		if s.Line, f.indent = s.Line+1, 0; s.State == stateFirst {
			s.State = stateLines
		}
	case first == ' ' || first == '\t':
		f.indent++
	case first == '\r' || first == ',' || first == 0:
	case first == ']' && s.State == stateArray:
		s.State = stateValues
	case first == '[' && s.State != stateArray && s.State != stateLines:
		return f.openArray(s)
	case first == '{' || first == '[' || s.State == stateArray:
		f.begin(s)
		return true
	default:
		return f.line(s)
	}
	s.Consume(1)
	return true
}

// openArray streams an array, unless it looks like a line such as [1,2].
func (f *framer) openArray(s *format.Stream) bool {
	const maxPadding = 256
	rest := bytes.TrimLeft(s.Data[1:min(len(s.Data), maxPadding)], " \t")
	switch {
	case len(rest) == 0 && !s.EOF && len(s.Data) < maxPadding:
		return false
	case len(rest) == 0 || bytes.IndexByte([]byte("{]\r\n"), rest[0]) >= 0:
		s.Consume(1)
		s.State = stateArray
	default:
		f.begin(s)
	}
	return true
}

func (f *framer) begin(s *format.Stream) {
	if s.State == stateFirst {
		s.State = stateValues
	}
	f.scan, f.scanning = boundary{first: s.Data[0], indent: f.indent}, true
}

func (f *framer) line(s *format.Stream) bool {
	e, ok := s.NextLine()
	if !ok {
		return false
	}
	f.indent = 0
	m := s.Emit(e)
	if m != nil && m.Err == nil && s.Format.Name == "" && s.State == stateStart && !isMendable(m.Payload) {
		m.Err = ErrNotJSON
	}
	if m != nil && bytes.HasPrefix(m.Payload, []byte("\x1f\x8b\x08")) {
		m.Err = errGzip
	}
	return true
}

func (f *framer) value(s *format.Stream) bool {
	end, result := f.scan.run(s.Data, s.EOF)
	if result == unfinished {
		if s.DropIfOversized(end) {
			f.scan.dropped(end)
		}
		return false
	}
	f.scanning = false
	e := format.Extent{Size: end, Used: end, Open: result == cutShort}
	if e.Open {
		e.Used, f.done = len(s.Data), true
	}
	e.Breaks = bytes.Count(s.Data[:e.Used], []byte{'\n'})
	if s.State == stateStart && result == closed && f.scan.first == '{' {
		if s.State = stateFirst; f.scan.multiline {
			s.State = stateValues
		}
	}
	s.Emit(e)
	return true
}
