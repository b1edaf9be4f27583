package framing

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/brume-edge/brume/host/internal/format/csv"
)

// maxCSVHead is how far the first row is waited for.
const maxCSVHead = 1 << 20

// afterCR is the state in which an LF is the second half of a line break.
const afterCR = 1

type csvCutter struct{ csv.Head }

func newCSVCutter(Options) cutter { return new(csvCutter) }

func (c *csvCutter) head(r *Reader) (ok bool, err error) {
	long := len(r.data) >= maxCSVHead
	c.Head, err = csv.Detect(r.data[:min(len(r.data), maxCSVHead)], r.options.Format, !r.eof && !long)
	switch {
	case errors.Is(err, csv.ErrNoRows) && long:
		return false, errors.New("the first MiB holds no header with a row below it; check format")
	case errors.Is(err, csv.ErrNoRows):
		return false, nil
	case err != nil:
		return false, err
	}
	if c.Titles > 0 {
		r.notes = append(r.notes, fmt.Sprintf("line %d is the header; the lines above it are skipped", c.Breaks+1))
	}
	r.consume(c.Size)
	r.line = int64(c.Breaks)
	return true, nil
}

func (c *csvCutter) cut(r *Reader) error {
	for !r.full() && r.pending() {
		if r.state == afterCR {
			if r.state = 0; r.data[0] == '\n' {
				r.consume(1)
				continue
			}
		}
		e, ok := c.nextRow(r)
		if !ok {
			break
		}
		if !e.open {
			e.used, e.breaks = e.size+1, e.breaks+1
			if r.data[e.size] == '\r' {
				r.state = afterCR
			}
		}
		// Files that were joined end to end repeat their header.
		if row := r.data[:e.size]; r.skipped == nil &&
			(c.Layout.IsBlank(row) || bytes.Equal(bytes.TrimPrefix(row, []byte("\xef\xbb\xbf")), c.Header)) {
			r.consume(e.used)
			r.line, r.taken = r.line+int64(e.breaks), 0
		} else if m := r.emit(e); m != nil && m.Err == nil {
			m.Layout = c.Layout
		}
	}
	return nil
}

func (c *csvCutter) nextRow(r *Reader) (e extent, ok bool) {
	if r.skipped == nil {
		row, breaks, ok := c.Layout.Cut(r.data, !r.eof)
		if ok && len(row) <= r.maxSize {
			return extent{size: len(row), used: len(row), breaks: breaks, open: len(row) == len(r.data)}, true
		}
		if len(r.data) <= r.maxSize {
			return e, false
		}
	}
	// Quotes are not followed past the limit on size.
	n := csv.LineEnd(r.data)
	if n == len(r.data) && !r.eof {
		r.dropIfOversized(n)
		return e, false
	}
	return extent{size: n, used: n, open: n == len(r.data)}, true
}
