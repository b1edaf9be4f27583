package framing

import (
	"bytes"
	"fmt"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// keptPrefix is how much of an oversized message goes to the errors port.
const keptPrefix = 1 << 10

// oversized is what is kept of a message whose start has been dropped.
type oversized struct {
	prefix       []byte
	offset, line int64
}

// dropIfOversized is called when the first n bytes of data are an unfinished
// message. If that is too large already, they are consumed, and emit later refuses it.
func (r *Reader) dropIfOversized(n int) bool {
	if r.skipped == nil {
		if n <= r.maxSize {
			return false
		}
		r.skipped = &oversized{bytes.Clone(r.data[:min(r.maxSize, keptPrefix)]), r.offset, r.line}
	}
	r.line += int64(bytes.Count(r.data[:n], newline))
	r.consume(n)
	return true
}

// refuse turns m, whose last n bytes start data, into an error. It returns its true offset and size.
func (r *Reader) refuse(m *record.Message, n int) (offset, size int64) {
	s := r.skipped
	if s == nil {
		s = &oversized{m.Payload[:min(r.maxSize, keptPrefix)], r.offset, r.line}
	}
	r.skipped = nil
	size = r.offset + int64(n) - s.offset
	m.Payload, m.Origin.At = s.prefix, s.line+1
	m.Err = fmt.Errorf("the record has %d bytes, and the limit is %d; raise max_size if that is right", size, r.maxSize)
	return s.offset, size
}

// pending reports whether any of a message has been seen but not emitted.
func (r *Reader) pending() bool { return len(r.data) > 0 || r.skipped != nil }
