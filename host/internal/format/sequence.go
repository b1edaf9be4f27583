package format

import (
	"errors"
	"fmt"
	"io"
)

// A Sequence frames a binary file whose messages follow one another, with no header. It returns where the first
// message in data starts and ends, or io.ErrUnexpectedEOF if that needs more data.
type Sequence func(data []byte) (start, end int, err error)

// NewFramer returns the Sequence as a Framer.
func (first Sequence) NewFramer() Framer { return first }

// Head consumes nothing.
func (Sequence) Head(s *Stream) (bool, error) {
	s.Source.Unit = "record"
	return true, nil
}

// Cut stops the stream at a damaged message, since nothing shows where the next one starts.
func (first Sequence) Cut(s *Stream) error {
	for !s.Full() && len(s.Data) > 0 {
		start, end, err := first(s.Data)
		switch {
		case err == nil:
			if m := s.Emit(Extent{Size: end, Used: end, Breaks: 1}); m != nil && m.Err == nil {
				m.Payload = m.Payload[start:]
			}
			continue
		case !errors.Is(err, io.ErrUnexpectedEOF):
		case len(s.Data) > s.Format.MaxSize:
			err = fmt.Errorf("the record has more than %d bytes; raise max_size if that is right", s.Format.MaxSize)
		case s.EOF:
			if m := s.Emit(Extent{Size: len(s.Data), Used: len(s.Data), Open: true}); m != nil {
				m.Err = errors.New("the file ends in the middle of a record")
			}
			return nil
		default:
			return nil
		}
		return fmt.Errorf("at byte %d, after record %d: %w", s.Offset, s.Line, err)
	}
	return nil
}
