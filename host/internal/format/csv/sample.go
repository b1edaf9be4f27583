package csv

import (
	"bytes"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// Detection looks at no more than this of the start of a file.
const (
	SampleSize = 64 << 10
	sampleRows = 200
)

// A sampleRow is a row that is not blank, as one candidate delimiter splits it.
type sampleRow struct {
	text  []byte
	cells []cell
	// end is the offset of its line break.
	end int
	// afterGap is true if a blank row comes before it.
	afterGap bool
	// filled counts the cells that are not empty, and data those that are no name.
	filled, data int
}

func readSample(data []byte, delimiter byte, more bool) []sampleRow {
	var rows []sampleRow
	gap := false
	for rest := data; len(rest) > 0 && len(rows) < sampleRows; {
		text, _, ok := cutRow(rest, delimiter, more)
		if !ok {
			break
		}
		end := len(data) - len(rest) + len(text)
		rest = skipBreak(data[end:])
		if isBlank(text, delimiter) {
			gap = true
			continue
		}
		row := sampleRow{text: text, cells: split(text, delimiter), end: end, afterGap: gap}
		for _, c := range row.cells {
			if len(c.text) > 0 {
				row.filled++
			}
			if c.isData() {
				row.data++
			}
		}
		rows, gap = append(rows, row), false
		if end > SampleSize && len(rows) > 1 {
			break
		}
	}
	return rows
}

// isData reports whether a cell holds a number, a time, a boolean or NA.
func (c cell) isData() bool {
	if len(c.text) == 0 {
		return false
	}
	if _, ok := c.scalar(); ok {
		return true
	}
	if _, ok := parseMarked(c.text); ok {
		return true
	}
	return isDigit(c.text[0]) && !bytes.ContainsFunc(c.text, func(r rune) bool {
		return (r < '0' || r > '9') && !bytes.ContainsRune([]byte("-+:./ TZ"), r)
	})
}

// canBeHeader allows a few whole numbers among the names, such as years or channels.
func (r sampleRow) canBeHeader() bool {
	for _, c := range r.cells {
		if v, _ := c.scalar(); c.isData() && v.Kind != record.Int && v.Kind != record.Null {
			return false
		}
	}
	return 2*r.data < r.filled
}

func (r sampleRow) endsBlank() bool {
	last := r.cells[len(r.cells)-1]
	return len(r.cells) > 1 && len(last.text) == 0 && !last.quoted
}

// fits reports whether the row has that many cells, give or take a trailing delimiter.
func (r sampleRow) fits(width int) bool {
	return len(r.cells) == width || len(r.cells) == width+1 && r.endsBlank()
}

// usualWidth returns the number of cells that the table's rows have. Late and
// wide rows count for more, as those above a header are early and narrow.
func usualWidth(rows []sampleRow) (width int) {
	weights := map[int]int{}
	for i, row := range rows {
		n := len(row.cells)
		if weights[n] += (i + 1) * min(n, 8); weights[n] > weights[width] {
			width = n
		}
	}
	return width
}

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
