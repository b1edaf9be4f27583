package csv

import (
	"bytes"
	"regexp"
	"slices"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// A sample ends after sampleRows readings or SampleSize bytes of them, or after sampleNotes other rows.
// Comments do not count.
const (
	SampleSize  = 64 << 10
	sampleRows  = 200
	sampleNotes = 10_000
)

// A sampleRow is a row that is not blank, as one candidate delimiter splits it.
type sampleRow struct {
	text  []byte
	cells []cell
	// start and end are its offsets, and line is its number.
	start, end, line int
	// afterGap is true if a blank row comes before it.
	afterGap, comment bool
	// padding counts the commas that were cut from its end.
	padding int
	// filled counts the cells that have a value, and data those that are a number, a time or a boolean.
	// used is the number of cells without the empty ones at the end.
	filled, data, used int
}

func readSample(data []byte, delimiter byte, o options, more bool) (rows []sampleRow) {
	gap, line := false, o.linesBefore+1
	var readings, size, notes int
	for rest := data; len(rest) > 0 && readings < sampleRows && size < SampleSize && notes < sampleNotes; {
		text, breaks, ok := cutRow(rest, delimiter, more)
		if !ok {
			break
		}
		row := newSampleRow(unpad(text, delimiter), delimiter)
		row.start, row.line, row.padding = len(data)-len(rest), line, len(text)-len(row.text)
		row.end, row.afterGap = row.start+len(text), gap
		rest, line = skipBreak(data[row.end:]), line+breaks+1
		if gap = isBlank(row.text, delimiter); gap {
			continue
		}
		switch rows = append(rows, row); {
		case row.comment || row.line < max(o.headerRow, o.dataRow):
		case row.data > 0 && !row.mayBeSetting():
			readings, size = readings+1, size+len(text)
		default:
			notes++
		}
	}
	return rows
}

func newSampleRow(text []byte, delimiter byte) sampleRow {
	row := sampleRow{text: text, cells: split(text, delimiter), comment: isComment(text, delimiter)}
	if delimiter == ' ' && row.endsBlank() {
		row.cells = row.cells[:len(row.cells)-1]
	}
	for i, c := range row.cells {
		if len(c.text) > 0 || c.quoted {
			row.used = i + 1
		}
		if c.isData() {
			row.data++
		}
		if !c.isEmpty() {
			row.filled++
		}
	}
	// A spreadsheet may quote a comment, but then it is alone in its row.
	row.comment = row.comment && (!row.cells[0].quoted || row.filled == 1)
	return row
}

// unpad cuts off the commas that a spreadsheet adds to the rows of a file with another delimiter.
func unpad(row []byte, delimiter byte) []byte {
	if delimiter == ',' {
		return row
	}
	return bytes.TrimRight(row, ",")
}

// isComment reports whether a row starts with a # that is not a cell such as #, #12 or #N/A.
func isComment(row []byte, delimiter byte) bool {
	rest, ok := bytes.CutPrefix(bytes.TrimPrefix(row, []byte(`"`)), []byte("#"))
	return ok && (len(rest) == 0 || rest[0] == ' ' ||
		rest[0] != delimiter && rest[0] != '"' && !isDigit(rest[0]) && !bytes.HasPrefix(rest, []byte("N/A")))
}

// timeCell matches the start of a date, a time of day or an epoch time.
var timeCell = regexp.MustCompile(
	`^(\d{4}[-/.]\d\d?[-/.]\d|\d\d?[-/.](\d\d?|\pL{3})[-/.]\d\d|\d\d?:\d\d|\d{10}|\pL{3} +\d\d?,? \d\d)`)

func (c cell) isTime() bool { return len(c.text) > 3 && timeCell.Match(c.text) }

// isEmpty reports whether a cell has no text, or a word for null.
func (c cell) isEmpty() bool {
	v, ok := c.scalar()
	return len(c.text) == 0 || ok && v.Kind == record.Null
}

// isData reports whether a cell holds a number, a time or a boolean.
func (c cell) isData() bool {
	if v, ok := c.scalar(); ok {
		return v.Kind != record.Null
	}
	text := bytes.TrimLeft(c.text, "+-−.")
	if len(text) == 0 || !isDigit(text[0]) {
		return bytes.IndexByte(text, ' ') == 3 && c.isTime()
	}
	return len(bytes.Trim(text, "0123456789+-:.,/ eETZ\u00a0\u202f")) == 0 || c.isTime()
}

func (c cell) isWord() bool { return !c.isEmpty() && !c.isData() }

func (r sampleRow) hasTime() bool { return slices.ContainsFunc(r.cells, cell.isTime) }

// lead returns the column that tells readings from other rows: the first with a time, else with a number, else -1.
func (r sampleRow) lead() int {
	first := slices.IndexFunc(r.cells, cell.isData)
	if first == 0 {
		return 0
	}
	return max(first, slices.IndexFunc(r.cells, cell.isTime))
}

// mayBeSetting reports whether the row is like "Serial,1234", or a lone cell.
func (r sampleRow) mayBeSetting() bool { return r.used == 1 || r.used == 2 && r.cells[0].isWord() }

// isLike reports whether two rows have their numbers and times in the same columns.
func (r sampleRow) isLike(other sampleRow) bool {
	return slices.EqualFunc(r.cells, other.cells, func(a, b cell) bool { return a.isData() == b.isData() })
}

func (r sampleRow) endsBlank() bool {
	last := r.cells[len(r.cells)-1]
	return len(r.cells) > 1 && len(last.text) == 0 && !last.quoted
}

// fits reports whether the row has that many cells, apart from empty ones at its end.
func (r sampleRow) fits(width int) bool { return r.used <= width && width <= len(r.cells) }

// allEndBlank reports whether the rows of that width all end with a delimiter.
func allEndBlank(rows []sampleRow, width int) bool {
	found := false
	for _, row := range rows {
		if len(row.cells) == width {
			if found = true; !row.endsBlank() {
				return false
			}
		}
	}
	return found
}
