package csv

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/brume-edge/brume/host/internal/format"
)

// maxHead is how far the first row is waited for.
const maxHead = 1 << 20

// afterCR is the state in which an LF is the second half of a line break.
const afterCR = 1

type framer struct{ head fileHead }

func (f *framer) Head(s *format.Stream) (ok bool, err error) {
	long := len(s.Data) >= maxHead
	f.head, err = detectFile(s.Data[:min(len(s.Data), maxHead)], optionsOf(s.Format), !s.EOF && !long)
	switch {
	case errors.Is(err, ErrNoRows) && long:
		return false, errors.New("the first MiB holds no header with a row below it; check format")
	case errors.Is(err, ErrNoRows):
		return false, nil
	case err != nil:
		return false, err
	}
	if f.head.Titles > 0 {
		s.Notes = append(s.Notes, fmt.Sprintf("line %d is the header; the lines above it are skipped", f.head.Breaks+1))
	}
	s.Consume(f.head.Size)
	s.Line = int64(f.head.Breaks)
	return true, nil
}

func (f *framer) Cut(s *format.Stream) error {
	for !s.Full() && s.Pending() {
		if s.State == afterCR {
			if s.State = 0; s.Data[0] == '\n' {
				s.Consume(1)
				continue
			}
		}
		e, ok := f.nextRow(s)
		if !ok {
			break
		}
		if !e.Open {
			e.Used, e.Breaks = e.Size+1, e.Breaks+1
			if s.Data[e.Size] == '\r' {
				s.State = afterCR
			}
		}
		// Files that were joined end to end repeat their header.
		if row := s.Data[:e.Size]; !s.Skipping() &&
			(f.head.Layout.IsBlank(row) || bytes.Equal(bytes.TrimPrefix(row, []byte("\xef\xbb\xbf")), f.head.Header)) {
			s.Consume(e.Used)
			s.Line, s.Taken = s.Line+int64(e.Breaks), 0
		} else if m := s.Emit(e); m != nil && m.Err == nil {
			m.Layout = f.head.Layout
		}
	}
	return nil
}

func (f *framer) nextRow(s *format.Stream) (e format.Extent, ok bool) {
	if !s.Skipping() {
		row, breaks, ok := f.head.Layout.Cut(s.Data, !s.EOF)
		if ok && len(row) <= s.Format.MaxSize {
			return format.Extent{Size: len(row), Used: len(row), Breaks: breaks, Open: len(row) == len(s.Data)}, true
		}
		if len(s.Data) <= s.Format.MaxSize {
			return e, false
		}
	}
	// Quotes are not followed past the limit on size.
	n := LineEnd(s.Data)
	if n == len(s.Data) && !s.EOF {
		s.DropIfOversized(n)
		return e, false
	}
	return format.Extent{Size: n, Used: n, Open: n == len(s.Data)}, true
}
