package csv

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
)

// delimiters are the candidates, the least likely to be part of a cell first.
const delimiters = "\t;|,"

// maxTitleRows bounds the rows above a header.
const maxTitleRows = 64

// ErrNoRows says that the data ends before the first row under a header.
var ErrNoRows = errors.New("no rows")

// A fileHead is what precedes the rows of a file.
type fileHead struct {
	Layout *Dialect
	// Size is its length in bytes, up to the header's line break, and Breaks its line breaks.
	Size, Breaks int
	// Header is the row of names as it is written, or nil.
	Header []byte
	// Titles counts the rows above the header.
	Titles int
}

// detectFile reads the head of CSV that starts with data, which is UTF-8 or
// Windows-1252 without a byte order mark. More says that data may go on.
func detectFile(data []byte, o options, more bool) (fileHead, error) {
	head, s, err := detect(data, o, more)
	if err == nil {
		head.Layout, head.Header, head.Breaks = newLayout(s), bytes.Clone(head.Header), countBreaks(data[:head.Size])
	}
	return head, err
}

func detect(data []byte, o options, more bool) (fileHead, shape, error) {
	if s, size, ok := readStatement(data, o, more); ok {
		return fileHead{Size: size}, s, nil
	}
	delimiter, start := readSepLine(data)
	if o.delimiter != 0 {
		delimiter = o.delimiter
	}
	t := chooseTable(data[start:], delimiter, o.columns, more)
	if len(t.rows) == 0 {
		return fileHead{}, shape{}, ErrNoRows
	}
	head, s, body := fileHead{Size: start}, shape{delimiter: t.delimiter}, t.rows
	if t.header >= 0 {
		header := t.rows[t.header]
		head = fileHead{Size: start + header.end, Header: header.text, Titles: t.header}
		body = t.rows[t.header+1:]
	}
	if len(body) == 0 || more && t.mayBeTitles() {
		return fileHead{}, shape{}, ErrNoRows
	}
	if s.names = o.columns; len(s.names) == 0 {
		if t.header < 0 {
			return fileHead{}, shape{}, fmt.Errorf(
				"the first row looks like data, not a header: %.60q; name the cells with columns = [...]", body[0].text)
		}
		s.names = t.names()
	}
	if len(s.names) > maxColumns {
		return fileHead{}, shape{}, fmt.Errorf("the header has more than %d names; check delimiter", maxColumns)
	}
	s.trailing = t.width == len(s.names)+1 && allEndBlank(body, t.width)
	if s.decimal = decimal(rune(o.decimal)); o.decimal == 0 {
		s.decimal = seenMark(body, t.delimiter)
	}
	return head, s, nil
}

// readSepLine reads a first line such as sep=; with which spreadsheets are told the delimiter.
func readSepLine(data []byte) (delimiter byte, size int) {
	line := data[:LineEnd(data[:min(len(data), 16)])]
	hint := bytes.Trim(line, `"`)
	if len(hint) == 5 && bytes.EqualFold(hint[:4], []byte("sep=")) && hint[4] < 0x80 {
		return hint[4], len(line)
	}
	return 0, 0
}

// A table is a sample as one delimiter splits it.
type table struct {
	delimiter byte
	rows      []sampleRow
	width     int
	// header is an index into rows, or -1.
	header int
	// rank and dataShare say how believable the delimiter is.
	rank      int
	dataShare float64
}

// The ranks of a table.
const (
	oneColumn = iota
	ragged
	regular
)

func chooseTable(data []byte, delimiter byte, columns []string, more bool) table {
	if delimiter != 0 {
		return readTable(data, delimiter, columns, more)
	}
	var best table
	for _, d := range []byte(delimiters) {
		if bytes.IndexByte(data[:min(len(data), SampleSize)], d) < 0 {
			continue
		}
		if t := readTable(data, d, columns, more); t.rank > oneColumn && t.beats(best) {
			best = t
		}
	}
	switch {
	case best.rank > oneColumn:
		return best
	case len(columns) == 1:
		return readTable(data, '\t', columns, more) // its commas can only be decimal
	}
	return readTable(data, ',', columns, more)
}

func (t table) beats(other table) bool {
	switch {
	case t.rank != other.rank:
		return t.rank > other.rank
	case t.dataShare != other.dataShare:
		return t.dataShare > other.dataShare
	}
	return t.header >= 0 && t.header < other.header
}

func readTable(data []byte, delimiter byte, columns []string, more bool) table {
	t := table{delimiter: delimiter, rows: readSample(data, delimiter, more), header: -1}
	if len(t.rows) == 0 {
		return t
	}
	t.width = usualWidth(t.rows)
	names := len(columns)
	if names > 0 {
		t.header = findColumns(t.rows, columns)
	} else if t.header = t.findHeader(); t.header >= 0 {
		names = len(t.names())
	}
	switch {
	case names == 1, names == 0 && t.width == 1:
	case t.width == names, t.width == names+1 && allEndBlank(t.rows, t.width):
		t.rank = regular
	case t.width > 1 || t.header >= 0:
		t.rank = ragged
	}
	var filled, numbers int
	for _, row := range t.rows[t.header+1:] {
		filled, numbers = filled+row.filled, numbers+row.data
	}
	t.dataShare = float64(numbers) / float64(max(filled, 1))
	return t
}

// findColumns returns the index of a header that only repeats the user's columns, or -1.
func findColumns(rows []sampleRow, columns []string) int {
	for i, row := range rows[:min(len(rows), maxTitleRows+1)] {
		if row.fits(len(columns)) && slices.EqualFunc(row.cells[:len(columns)], columns,
			func(c cell, name string) bool {
				return fold(string(c.unescape(nil))) == fold(name)
			}) {
			return i
		}
		if row.cells[0].isData() {
			break
		}
	}
	return -1
}
