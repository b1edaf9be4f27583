package csv

import (
	"bytes"
	"slices"

	"github.com/brume-edge/brume/host/internal/record"
)

type extractor struct {
	*Layout
	// wanted is in the order of the columns.
	wanted []want
	spare  arena
}

type want struct{ column, field int }

// NewExtractor returns an Extractor of the named columns. A name that no column
// has exactly is matched without regard to case, with spaces for underscores.
func (l *Layout) NewExtractor(fields []string) record.Extractor {
	e := &extractor{Layout: l}
	for field, name := range fields {
		if column := Find(l.names, name); column >= 0 {
			e.wanted = append(e.wanted, want{column, field})
		}
	}
	slices.SortFunc(e.wanted, func(a, b want) int { return a.column - b.column })
	return e
}

func (e *extractor) Extract(payload []byte, row []record.Value) error {
	if len(e.wanted) < len(row) {
		clear(row)
	}
	if e.trailing || bytes.IndexByte(payload, '"') >= 0 {
		return e.extractAny(payload, row)
	}
	// Without quotes, counting the delimiters checks the row, and only wanted cells need a look.
	delimiter := e.delimiter
	if err := e.checkWidth(bytes.Count(payload, []byte{delimiter}) + 1); err != nil {
		return err
	}
	at, column := 0, 0
	for _, w := range e.wanted {
		at, column = skipCells(payload, at, w.column-column, delimiter), w.column
		c, _, _ := nextCell(payload, at, delimiter)
		var err error
		if row[w.field], err = c.value(e.decimal, &e.spare); err != nil {
			return e.blame(column, err)
		}
	}
	return nil
}

func (e *extractor) extractAny(payload []byte, row []record.Value) error {
	wanted := e.wanted
	return e.walk(payload, func(column int, c cell) (err error) {
		for ; len(wanted) > 0 && wanted[0].column == column; wanted = wanted[1:] {
			row[wanted[0].field], err = c.value(e.decimal, &e.spare)
		}
		return err
	})
}

// skipCells returns the index after the nth delimiter from at, which must exist.
func skipCells(row []byte, at, n int, delimiter byte) int {
	for ; n > 0; at++ {
		if row[at] == delimiter {
			n--
		}
	}
	return at
}
