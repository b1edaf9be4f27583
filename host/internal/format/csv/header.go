package csv

import (
	"bytes"
	"slices"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// rowNumbers names the column of row numbers that a header leaves out.
const rowNumbers = "row"

// findHeader returns the index of the header, or -1. It is the first row unless
// a later one has a better claim. A row that starts with data ends the search,
// unless it is a lone cell among titles, such as a date.
func (t table) findHeader() int {
	header := 0
	for i := 1; i < min(len(t.rows)-1, maxTitleRows+1); i++ {
		if above := t.rows[i-1]; above.cells[0].isData() && (above.filled > 1 || t.width == 1 || t.rows[0].filled > 1) {
			break
		}
		if t.rows[i].data == 0 && t.canHead(i) && t.isTitle(header, i) {
			header = i
		}
	}
	if !t.rows[header].canBeHeader() {
		return -1
	}
	return header
}

// canHead reports whether row i has as many cells as a header of the table would.
func (t table) canHead(i int) bool {
	row, body := t.rows[i], t.rows[i+1:]
	return row.fits(t.width) || row.fits(t.width-1) && (allEndBlank(body, t.width) || t.numbered(i))
}

// isTitle reports whether row i is a title or a note on the table that row h heads.
func (t table) isTitle(i, h int) bool {
	row, header, first := t.rows[i], t.rows[h], t.rows[h+1]
	sparse := row.filled < header.filled && (row.filled <= 2 || 2*row.filled <= header.filled)
	switch {
	case header.filled == 1 && row.filled == 1:
		return header.afterGap && first.data > 0
	case row.filled == 1 && (len(row.cells[0].text) > 0 || !t.canHead(i)):
		return true
	case sparse && len(row.cells[0].text) > 0, !t.canHead(i):
		return header.afterGap || first.data > 0
	}
	return header.afterGap && first.cells[0].isData()
}

// mayBeTitles reports whether the header may be yet to come: so far there is no
// data, and the last row is wider than the first.
func (t table) mayBeTitles() bool {
	last := t.rows[len(t.rows)-1]
	wider := last.filled > t.rows[0].filled || t.rank == oneColumn && bytes.ContainsAny(last.text, delimiters)
	return t.header == 0 && len(t.rows) <= maxTitleRows && last.data == 0 && wider &&
		!slices.ContainsFunc(t.rows, func(r sampleRow) bool { return r.cells[0].isData() })
}

func (t table) names() []string {
	header, body := t.rows[t.header], t.rows[t.header+1:]
	cells := header.cells
	if header.endsBlank() && (t.width < len(cells) || allEndBlank(body, t.width)) {
		cells = cells[:len(cells)-1]
	}
	if t.width == len(cells)+1 && !allEndBlank(body, t.width) && t.numbered(t.header) {
		cells = append([]cell{{text: []byte(rowNumbers)}}, cells...)
	}
	return nameColumns(cells)
}

// numbered reports whether the rows under row h begin with a row number that has
// no name, as R writes them. Any doubt means no, since a wrong yes shifts every column.
func (t table) numbered(h int) bool {
	header, body := t.rows[h], t.rows[h+1:]
	switch fold(string(header.cells[0].text)) {
	case "id", "index", "n", "no", "nr", "#", "row", "seq":
		return false
	}
	var numbers []int64
	quoted, mayBeDecimals := true, false
	for _, row := range body {
		v, _ := row.cells[0].scalar()
		if len(row.cells) != t.width {
			continue
		}
		if v.Kind != record.Int || len(numbers) > 0 && v.Int() <= numbers[len(numbers)-1] {
			return false
		}
		numbers, quoted = append(numbers, v.Int()), quoted && row.cells[0].quoted
		for i := 2; i < len(row.cells); i++ {
			mayBeDecimals = mayBeDecimals || allDigits(row.cells[i-1].text) && allDigits(row.cells[i].text)
		}
	}
	if len(numbers) == 0 || numbers[0] < 0 || numbers[0] > 1e8 { // more would be a time
		return false
	}
	if quoted {
		return true
	}
	counted := numbers[0] <= 1 && numbers[len(numbers)-1]-numbers[0] == int64(len(numbers)-1)
	return counted && (t.delimiter != ',' || !mayBeDecimals || seenMark(body, t.delimiter) == seenPoint)
}
