package csv

import (
	"errors"
	"fmt"

	"github.com/brume-edge/brume/host/internal/format"
)

// maxHead is how far the first reading is waited for, apart from comments.
const maxHead = 1 << 20

// The lowest bit of the state is afterCR: an LF is the second half of a line break.
// The others hold the offset of the header in force, unless that is the first.
const afterCR = 1

type framer struct{ body body }

func (f *framer) Head(s *format.Stream) (ok bool, err error) {
	o := optionsOf(s.Format)
	for {
		data, long := s.Data[:min(len(s.Data), maxHead)], len(s.Data) >= maxHead
		o.linesBefore = int(s.Line)
		head, err := detect(data, o, !s.EOF || len(data) < len(s.Data))
		if errors.Is(err, ErrNoRows) && long {
			if dropComments(s, o) {
				continue
			}
			head, err = detect(data, o, false) // the first row is very long
		}
		switch {
		case errors.Is(err, ErrNoRows) && long:
			return false,
				errors.New("the first MiB holds no header with a row below it; check format, or set header_row")
		case errors.Is(err, ErrNoRows):
			return false, nil
		case err != nil:
			return false, err
		}
		if head.note != "" {
			s.Notes = append(s.Notes, head.note)
		}
		f.body = head.body
		f.body.layout = newLayout(head.shape)
		s.Line += int64(countBreaks(data[:head.size]))
		s.Consume(head.size)
		return true, nil
	}
}

// dropComments makes room by consuming comments, blank lines and lines above header_row. It reports whether it did.
func dropComments(s *format.Stream, o options) bool {
	start := s.Offset
	for s.Offset-start < maxHead/2 && s.Line+1 != int64(o.headerRow) {
		n := LineEnd(s.Data)
		if n+2 > len(s.Data) || n > 0 && !isComment(s.Data[:n], o.delimiter) && s.Line+1 > int64(o.headerRow) {
			break
		}
		s.Consume(len(s.Data) - len(skipBreak(s.Data[n:])))
		s.Line++
	}
	return s.Offset > start
}

// Section returns the offset of the header that is in force in a state, or 0 for the first.
func (f *framer) Section(state uint64) int64 { return int64(state >> 1) }

// Reopen reads the header that Data starts with, and returns state with that header in force.
func (f *framer) Reopen(s *format.Stream, state uint64) (next uint64, ok bool) {
	row, _, ok := f.body.layout.Cut(s.Data, !s.EOF)
	if ok {
		f.body.layout = newLayout(f.body.adopt(f.body.trim(row)))
		f.body.afterHeader = false // a Mark follows a reading
	}
	return uint64(s.Offset)<<1 | state&afterCR, ok || len(s.Data) > s.Format.MaxSize
}

func (f *framer) Cut(s *format.Stream) error {
	for !s.Full() && s.Pending() {
		if s.State&afterCR != 0 {
			if s.State &^= afterCR; s.Data[0] == '\n' {
				s.Consume(1)
				continue
			}
		}
		e, ok := f.nextRow(s)
		if !ok {
			break
		}
		row, kind := s.Data[:e.Size], readingRow
		if !s.Skipping() && e.Size <= s.Format.MaxSize {
			row = f.body.trim(row)
			kind = f.body.classify(row)
		}
		if !e.Open {
			e.Used, e.Breaks = e.Size+1, e.Breaks+1
			if s.Data[e.Size] == '\r' {
				s.State |= afterCR
			}
		}
		switch kind {
		case readingRow, strayRow:
			if m := s.Emit(e); m != nil && m.Err == nil {
				if m.Payload, m.Layout = row[:len(row):len(row)], f.body.layout; kind == strayRow {
					m.Err = f.body.unsure(row)
				}
			}
			continue
		case unsureRow:
			return fmt.Errorf("line %d: %w", s.Line+1, f.body.unsure(row))
		case headerRow:
			if err := format.CharsetOf(s.Format).Check(row); err != nil {
				return fmt.Errorf("line %d: %w", s.Line+1, err)
			}
			f.body.layout = newLayout(f.body.adopt(row))
			s.State = uint64(s.Offset)<<1 | s.State&afterCR
		case skippedRow:
		}
		s.Consume(e.Used)
		s.Line, s.Taken = s.Line+int64(e.Breaks), 0
	}
	return nil
}

func (f *framer) nextRow(s *format.Stream) (e format.Extent, ok bool) {
	if !s.Skipping() {
		row, breaks, ok := f.body.layout.Cut(s.Data, !s.EOF)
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
