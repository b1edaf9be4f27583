package format

import (
	"bytes"
	"fmt"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// prefixSize is how much of an oversized message goes to the errors port.
const prefixSize = 1 << 10

// oversized is what is kept of a message whose start has been dropped.
type oversized struct {
	prefix       []byte
	offset, line int64
}

// DropIfOversized is called when the first n bytes of Data are an unfinished
// message. If that is too large already, they are consumed, and Emit later refuses it.
func (s *Stream) DropIfOversized(n int) bool {
	if s.skipped == nil {
		if n <= s.Format.MaxSize {
			return false
		}
		s.skipped = &oversized{bytes.Clone(s.Data[:min(s.Format.MaxSize, prefixSize)]), s.Offset, s.Line}
	}
	s.Line += int64(bytes.Count(s.Data[:n], []byte{'\n'}))
	s.Consume(n)
	return true
}

// refuse turns m, whose last n bytes start Data, into an error. It returns its true offset and size.
func (s *Stream) refuse(m *record.Message, n int) (offset, size int64) {
	start := s.skipped
	if start == nil {
		start = &oversized{m.Payload[:min(s.Format.MaxSize, prefixSize)], s.Offset, s.Line}
	}
	s.skipped = nil
	size = s.Offset + int64(n) - start.offset
	m.Payload, m.Origin.At = start.prefix, start.line+1
	m.Err = fmt.Errorf("the record has %d bytes, and the limit is %d; raise max_size if that is right",
		size, s.Format.MaxSize)
	return start.offset, size
}

// Pending reports whether any of a message has been seen but not emitted.
func (s *Stream) Pending() bool { return len(s.Data) > 0 || s.skipped != nil }

// Skipping reports whether Data starts inside an oversized message, whose start has been dropped.
func (s *Stream) Skipping() bool { return s.skipped != nil }
