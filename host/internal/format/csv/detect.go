package csv

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/brume-edge/brume/host/internal/format"
)

// delimiters are the candidates, the least likely to be part of a cell first.
const delimiters = "\t;|,"

// ErrNoRows says that the data ends before the first row under a header.
var ErrNoRows = errors.New("no rows")

// A fileHead is what precedes the readings of a file or a message.
type fileHead struct {
	shape
	// size is its length in bytes, up to its last line break.
	size int
	// note says which lines were taken for what, if that is not plain.
	note string
	body body
}

// detect reads the head of CSV that starts with data. More says that data may go on.
func detect(data []byte, o options, more bool) (fileHead, error) {
	if s, size, ok := readStatement(data, o, more); ok {
		return fileHead{shape: s, size: size, body: body{stated: true}}, nil
	}
	delimiter, start := readSepLine(data)
	t := chooseTable(data[start:], cmp.Or(o.delimiter, delimiter), o, more)
	if t.waits(o) {
		return fileHead{}, ErrNoRows
	}
	if err := t.checkText(o); err != nil {
		return fileHead{}, err
	}
	if t.err != nil {
		return fileHead{}, t.err
	}
	if len(t.columns) > maxColumns {
		return fileHead{}, fmt.Errorf("the header has more than %d names; check delimiter", maxColumns)
	}
	rows := t.rows[t.body:]
	head := fileHead{size: start, body: t.newBody(o), shape: shape{
		names: t.columns, delimiter: t.delimiter, decimal: decimal(rune(o.decimal)),
		trailing: len(rows[0].cells) == len(t.columns)+1 && allEndBlank(rows, len(t.columns)+1),
	}}
	if o.decimal == 0 {
		head.decimal = seenMark(rows, t.delimiter)
	}
	if t.body > 0 {
		head.size += t.rows[t.body-1].end
	}
	if t.header >= 0 && t.body > 1 && o.dataRow == 0 {
		head.note = fmt.Sprintf("line %d is the header and the readings start on line %d; "+
			"set header_row and data_row if that is wrong", t.rows[t.header].line, rows[0].line)
	}
	return head, nil
}

// waits reports whether there is no row under the header yet, or the header itself may be yet to come.
func (t *table) waits(o options) bool {
	const fewRows = 20
	switch {
	case t.err != nil:
		return t.more && len(t.rows) < fewRows && !slices.ContainsFunc(t.rows, func(r sampleRow) bool {
			return r.used > 1 && r.cells[0].isData() || !r.mayBeSetting() && r.isLike(t.rows[len(t.rows)-1]) &&
				r.line < t.rows[len(t.rows)-1].line && r.data > 0
		})
	case t.body >= len(t.rows) || len(t.columns) == 0:
		return true
	}
	last := t.rows[len(t.rows)-1]
	wider := last.used > len(t.columns) || t.rank == oneColumn && bytes.ContainsAny(last.text, delimiters)
	return t.more && t.first < 0 && len(o.columns) == 0 && o.headerRow == 0 && len(t.rows) < sampleNotes &&
		(wider || last.comment)
}

// checkText refuses a header that is not in the input's encoding.
func (t *table) checkText(o options) error {
	if t.header < 0 {
		return nil
	}
	header := t.rows[t.header]
	err := o.charset.Check(header.text)
	if bytes.IndexByte(header.text, 0) >= 0 {
		err = format.ErrNotUTF8
	}
	if err != nil && len(o.columns) == 0 {
		return fmt.Errorf("line %d: %w", header.line, err)
	}
	return nil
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
	// more is true if rows may follow.
	more bool
	// These are indexes into rows: the header or -1, the row after the header and its units,
	// and the first row with a number or a time, or -1.
	header, body, first int
	columns             []string
	rowsNumbered        bool
	// err says why the header is in doubt.
	err error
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

func chooseTable(data []byte, delimiter byte, o options, more bool) *table {
	if delimiter != 0 {
		return readTable(data, delimiter, o, more)
	}
	best := new(table)
	for _, d := range []byte(delimiters) {
		if bytes.IndexByte(data, d) < 0 {
			continue
		}
		if t := readTable(data, d, o, more); t.rank > oneColumn && t.beats(best) {
			best = t
		}
	}
	if (best.rank < regular || best.first < 0) && bytes.IndexByte(data, ' ') >= 0 {
		if t := readTable(data, ' ', o, more); t.isAligned() && (best.first < 0 || t.dataShare > best.dataShare) {
			return t
		}
	}
	switch {
	case best.rank > oneColumn:
		return best
	case len(o.columns) == 1:
		return readTable(data, '\t', o, more) // its commas can only be decimal
	}
	return readTable(data, ',', o, more)
}

// isAligned reports whether spaces separate the cells, and not just the words or the date and time of one cell.
func (t *table) isAligned() bool {
	if t.rank != regular || t.first < 0 {
		return false
	}
	first := t.rows[t.first]
	return countJoined(first.text) > 1 && (first.data > 1 || bytes.Contains(bytes.TrimSpace(first.text), []byte("  ")))
}

func (t *table) beats(other *table) bool {
	switch {
	case (t.first >= 0) != (other.first >= 0):
		return t.first >= 0 && (t.rank >= other.rank || t.header > other.header) || other.rank == oneColumn ||
			t.first < 0 && t.rank > other.rank && t.header >= other.header
	case t.rank != other.rank:
		return t.rank > other.rank
	case t.dataShare != other.dataShare:
		return t.dataShare > other.dataShare
	}
	return t.header >= 0 && t.header < other.header
}

func readTable(data []byte, delimiter byte, o options, more bool) *table {
	t := &table{delimiter: delimiter, rows: readSample(data, delimiter, o, more), more: more, header: -1, first: -1}
	t.locate(o)
	t.body = t.bodyStart(o)
	if t.columns = o.columns; len(t.columns) == 0 && t.header >= 0 {
		t.columns, t.rowsNumbered = t.names()
	}
	var rows, fitting, filled, numbers int
	for _, row := range t.rows[t.body:] {
		if row.comment {
			continue
		}
		rows, filled, numbers = rows+1, filled+row.filled, numbers+row.data
		if row.fits(len(t.columns)) || len(t.columns) == 0 && row.used > 1 ||
			delimiter == ' ' && countJoined(row.text) == len(t.columns) {
			fitting++
		}
	}
	t.dataShare = float64(numbers) / float64(max(filled, 1))
	switch {
	case len(t.columns) == 1, len(t.columns) == 0 && fitting == 0:
	case 2*fitting >= rows && (t.header >= 0 || len(o.columns) > 0):
		t.rank = regular
	default:
		t.rank = ragged
	}
	return t
}
