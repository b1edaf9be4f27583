package csv

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// rowNumbers names the column of row numbers that a header leaves out.
const rowNumbers = "row"

// maxBelowHeader bounds the rows that are searched upwards from a reading for its header.
const maxBelowHeader = 200

// maxUnitRows bounds the rows of units in a file that has no reading.
const maxUnitRows = 4

// locate finds the header and the first reading, or sets t.err. The rule is that a reading is a row with a number
// or a time, and its header is the nearest row of names above it that is not one of units.
func (t *table) locate(o options) {
	if o.headerRow > 0 || len(o.columns) > 0 {
		t.locateAsTold(o)
		return
	}
	for i, row := range t.rows {
		if row.data == 0 || row.comment || row.line < o.dataRow {
			continue
		}
		setApart := t.first >= 0 && t.rows[i-1].afterGap && !t.rows[t.first].afterGap
		if t.first >= 0 && row.isLike(t.rows[t.first]) && !setApart {
			continue
		}
		h := t.headerOf(i, max(t.first+1, i-maxBelowHeader))
		if h < 0 {
			continue
		}
		// What was found so far may have been a list of settings, such as "Serial,1234", above the real table.
		if t.first >= 0 {
			old, wider := t.rows[t.first], t.rows[h].used > t.rows[t.header].used
			if sharesNames(t.rows[h], namesOf(t.rows[t.header])) {
				break
			}
			startsWithData := row.cells[0].isData()
			switch {
			case row.cells[0].isTime(), old.mayBeSetting() && wider &&
				(old.used == 1 || startsWithData || row.hasTime()):
			case old.used > 1 && old.mayBeSetting() && (wider || setApart || startsWithData):
				t.err = t.unsure(t.header, h)
				return
			default:
				continue
			}
		}
		if t.header, t.first = h, i; row.used > 1 && row.cells[0].isData() || row.used > 2 && row.hasTime() {
			break
		}
	}
	if t.first < 0 {
		t.locateWithoutFit(o)
	} else {
		t.checkAbove(o)
	}
}

// headerOf returns the header of the reading in row i, which is not above row top, or -1.
func (t *table) headerOf(i, top int) int {
	first, lead := t.rows[i], t.rows[i].lead()
	// A row with numbers among its names, one of units and a comment are headers only if there is no other.
	second := -1
	for h := i - 1; h >= top && (second < 0 || !t.rows[h+1].afterGap); h-- {
		switch row := t.rows[h]; {
		case !t.canHead(h, i, lead):
		case row.comment:
			if second < 0 && h == i-1 && !bytes.ContainsAny(row.text, ":=") && row.used > 1 && row.data == 0 {
				second = h
			}
		case row.data == 0 && !row.isUnits(first):
			return h
		case row.data == 0 || second < 0 || t.rows[second].data == 0 && t.rows[second].isUnits(first):
			second = h
		}
	}
	return second
}

// canHead reports whether row h has a name for most columns of the reading in row i, and no fractions or times.
func (t *table) canHead(h, i, lead int) bool {
	row, first := t.rows[h], t.rows[i]
	fits := first.fits(row.used) || len(row.cells) == len(first.cells) ||
		row.used+1 == len(first.cells) && (t.delimiter == ' ' && first.hasTime() || t.numbered(h, i))
	if !fits || 2*row.filled < first.filled || row.filled == 1 && first.used > 1 && !row.cells[0].isEmpty() {
		return false
	}
	if lead < len(row.cells) && !row.cells[lead].isWord() && (lead > 0 || len(row.cells[0].text) > 0 || row.data > 0) {
		return false
	}
	return !slices.ContainsFunc(row.cells, func(c cell) bool {
		return c.isData() && (!allDigits(c.text) || c.isTime())
	})
}

// checkAbove sets t.err if what is above the header may be the real header, or a reading.
func (t *table) checkAbove(o options) {
	first, last := t.rows[t.first], t.rows[len(t.rows)-1]
	if first.mayBeSetting() && last.data == 0 && !last.comment && last.filled > max(t.rows[t.header].used, 2) &&
		!sharesNames(last, namesOf(t.rows[t.header])) {
		t.err = t.unsure(t.header, len(t.rows)-1) // settings, and a header with no reading yet
		return
	}
	for _, row := range t.rows[:t.header] {
		if !row.comment && row.data > 0 && row.isLike(first) {
			t.err = errNoHeader(row)
			return
		}
	}
	top := t.header
	for top > 0 && !t.rows[top].afterGap {
		above := t.rows[top-1]
		isSetting := above.used <= 2 && above.used < t.rows[top].used
		if above.comment && !t.rows[top].comment || above.data > 0 || isSetting ||
			!t.canHead(top-1, t.first, first.lead()) {
			break
		}
		top--
	}
	if top == 0 && o.dataRow > 0 {
		t.header = 0
	} else if top < t.header {
		t.err = t.unsure(top, t.header)
	}
}

// locateWithoutFit takes the first of the widest rows before any reading for the header. Either the table has only
// text, or its rows do not fit their header, and each will say so.
func (t *table) locateWithoutFit(o options) {
	// A file that has no reading yet may end with its header and units.
	for h := max(len(t.rows)-maxUnitRows-1, 0); h < len(t.rows)-1; h++ {
		row := t.rows[h]
		inText := h > 0 && t.rows[h-1].data == 0 && !t.rows[h-1].comment && t.rows[h-1].used == row.used
		if t.header = h; row.data == 0 && row.used > 1 && !inText && t.onlyUnits(h+1) && !t.hasReading(h) {
			return
		}
	}
	t.header = -1
	t.first = slices.IndexFunc(t.rows, func(r sampleRow) bool {
		return r.data > 0 && !r.comment && r.line >= o.dataRow
	})
	for i, row := range t.rows {
		if i == t.first || o.dataRow > 0 && row.line >= o.dataRow {
			break
		}
		// In a table of text, a title is a lone cell or has a blank line below it.
		if !row.comment && (t.header < 0 || row.used > t.rows[t.header].used && (t.first >= 0 ||
			(t.rows[t.header].filled == 1 || row.afterGap) && t.rows[len(t.rows)-1].fits(row.used))) {
			t.header = i
		}
	}
	if t.header < 0 && t.first >= 0 {
		t.err = errNoHeader(t.rows[t.first])
	}
}

// hasReading reports whether a row above row h starts with a number or a time.
func (t *table) hasReading(h int) bool {
	return slices.ContainsFunc(t.rows[:h], func(r sampleRow) bool { return r.used > 1 && r.cells[0].isData() })
}

func (t *table) locateAsTold(o options) {
	for i, row := range t.rows {
		switch {
		case row.line == o.headerRow,
			o.headerRow == 0 && t.header < 0 && row.fits(len(o.columns)) &&
				slices.EqualFunc(row.cells[:len(o.columns)], o.columns, cell.isNamed):
			t.header, t.first = i, -1
		case row.data == 0 || row.comment || row.line < max(o.headerRow, o.dataRow):
		case t.first < 0:
			t.first = i
		}
		if t.first >= 0 && (o.headerRow > 0 || row.cells[0].isData()) {
			break
		}
	}
	if o.headerRow > 0 && t.header < 0 && len(t.rows) > 0 &&
		(t.rows[len(t.rows)-1].line > o.headerRow || !t.more && t.hasReading(len(t.rows))) {
		t.err = fmt.Errorf("header_row = %d, but no row starts on that line; lines count from 1", o.headerRow)
	}
}

// bodyStart returns the index of the first row after the header and its units.
func (t *table) bodyStart(o options) int {
	start := t.header + 1
	for i := start; i < len(t.rows); i++ {
		switch row := t.rows[i]; {
		case row.line < o.dataRow:
		case o.dataRow > 0 || t.header < 0:
			return start
		case row.comment:
			continue
		case t.first < 0 && !t.onlyUnits(i), t.first >= 0 && (i >= t.first || !row.isUnits(t.rows[t.first])):
			return start
		}
		start = i + 1
	}
	return start
}

// onlyUnits reports whether all rows from i on are units, as in a file that has no reading yet.
// Single letters may as well be text, so they count only while more may follow.
func (t *table) onlyUnits(i int) bool {
	return !slices.ContainsFunc(t.rows[i:], func(r sampleRow) bool {
		letters := !slices.ContainsFunc(r.cells, func(c cell) bool { return len(c.text) > 1 })
		return !r.isUnits(t.rows[t.header]) || letters && !t.more
	})
}

func (t *table) unsure(a, b int) error {
	upper, lower := t.rows[a], t.rows[b]
	return fmt.Errorf("line %d (%.40q) or line %d (%.40q) may be the header; set header_row = %[1]d and data_row to "+
		"the line of the first reading, or set header_row = %[3]d", upper.line, upper.text, lower.line, lower.text)
}

func errNoHeader(row sampleRow) error {
	return fmt.Errorf("the first row looks like data, not a header: %.60q on line %d; "+
		"name the cells with columns = [...], or give the header's line as header_row", row.text, row.line)
}

func (c cell) isNamed(name string) bool { return fold(string(c.unescape(nil))) == fold(name) }

// namesOf returns the names in a header.
func namesOf(header sampleRow) []string { return nameColumns(header.cells[:max(header.used, 1)]) }

// sharesNames reports whether at least half of a row's cells, or of the names, are the same.
func sharesNames(row sampleRow, names []string) bool {
	shared := countNames(row, names)
	return shared > 0 && 2*shared >= min(row.filled, len(names))
}

func countNames(row sampleRow, names []string) (n int) {
	folded := make(map[string]bool, len(names))
	for _, name := range names {
		folded[fold(name)] = true
	}
	for _, c := range row.cells {
		if name := fold(string(c.unescape(nil))); folded[name] {
			folded[name] = false
			n++
		}
	}
	return n
}

// names returns the names of the columns, and whether the first is of row numbers.
func (t *table) names() (names []string, numbered bool) {
	header := t.rows[t.header]
	if t.body < len(t.rows) && t.numbered(t.header, t.body) {
		return nameColumns(append([]cell{{text: []byte(rowNumbers)}}, header.cells...)), true
	}
	// A column with no name counts if it has values.
	width := max(header.used, 1)
	for _, row := range t.rows[t.body:] {
		if !row.comment && row.used <= len(header.cells) {
			width = max(width, row.used)
		}
	}
	return nameColumns(header.cells[:width]), false
}

// numbered reports whether the rows from first on begin with a row number that has
// no name in row h, as R writes them. Any doubt means no, since a wrong yes shifts every column.
func (t *table) numbered(h, first int) bool {
	header, body := t.rows[h], t.rows[first:min(len(t.rows), first+sampleRows)]
	width := len(header.cells) + 1
	if len(body[0].cells) != width || allEndBlank(body, width) {
		return false
	}
	switch fold(string(header.cells[0].text)) {
	case "id", "index", "n", "no", "nr", "#", "row", "seq":
		return false
	}
	var numbers []int64
	quoted, mayBeDecimals := true, false
	for _, row := range body {
		v, _ := row.cells[0].scalar()
		if len(row.cells) == width-1 && row.data > 0 {
			return false
		} else if len(row.cells) != width {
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
