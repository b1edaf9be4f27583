package csv

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"

	"github.com/brume-edge/brume/host/internal/format"
)

// maxRepeated bounds the rows of a head that are known when they come again.
const maxRepeated = 100

// A body tells the readings below a head from comments and further headers.
type body struct {
	// layout is that of the header in force.
	layout *Dialect
	// names are those of the first header, and first is the first reading below it.
	names []string
	first sampleRow
	// lead is the column that has a number or a time in a reading, or -1 in a table of text.
	// leadName is its name.
	lead     int
	leadName string
	// header is the first header as it is written, and repeated the head's other rows. Joined files repeat them.
	header   []byte
	repeated [][]byte
	// stated is true below a statement, where every row is a reading. named is true if the user gave the names.
	stated, named bool
	// padded is true if rows may end in commas, and numbered if they start with a number that has no name.
	padded, numbered bool
	// afterHeader is true from a further header until its first reading.
	afterHeader bool
}

// The kinds of row in a body.
type rowKind int

const (
	readingRow rowKind = iota
	skippedRow
	headerRow
	// An unsureRow may be a header with other names, so nothing below it can be read.
	unsureRow
	// A strayRow is no reading, but costs only itself.
	strayRow
)

func (t *table) newBody(o options) body {
	b := body{names: t.columns, lead: -1, named: len(o.columns) > 0, numbered: t.rowsNumbered}
	if t.first >= 0 && !o.anyRows {
		b.first = newSampleRow(bytes.Clone(t.rows[t.first].text), t.delimiter)
		if b.lead = b.first.lead(); b.lead < len(b.names) {
			b.leadName = b.names[b.lead]
		}
	}
	for i, row := range t.rows {
		if i == t.header {
			b.header = bytes.Clone(row.text)
		} else if i < t.body && i >= t.body-maxRepeated && !row.comment {
			b.repeated = append(b.repeated, bytes.Clone(row.text))
		}
		// One comma after a word may be part of it.
		b.padded = b.padded || row.padding > 0 && (i == t.header ||
			i >= t.body && !row.comment && (row.padding > 1 || isDigit(row.text[len(row.text)-1])))
	}
	return b
}

// trim cuts a spreadsheet's padding from a row.
func (b *body) trim(row []byte) []byte {
	if b.padded {
		return unpad(row, b.layout.delimiter)
	}
	return row
}

func (b *body) classify(row []byte) rowKind {
	kind := readingRow
	if !b.leadsWithDigit(row) {
		kind = b.classifyWords(row)
	}
	if kind != skippedRow {
		b.afterHeader = false
	}
	return kind
}

// leadsWithDigit is the quick test that nearly every reading passes.
func (b *body) leadsWithDigit(row []byte) bool {
	if b.lead < 0 || len(row) == 0 || b.lead > 0 && row[0] == '#' {
		return false
	}
	if b.lead == 0 && isDigit(row[0]) {
		return true
	}
	var c cell
	for at, column := 0, 0; column <= b.lead; at, column = at+1, column+1 {
		if at > len(row) {
			return false
		}
		c, at, _ = nextCell(row, at, b.layout.delimiter)
	}
	return len(c.text) > 0 && isDigit(c.text[0]) || len(c.text) > 1 && c.text[0] == '-' && isDigit(c.text[1])
}

// annotation matches the lines above each table in InfluxDB's CSV.
var annotation = regexp.MustCompile(`^#(group|datatype|default)\b`)

// summary matches what a row of totals has in place of a time.
var summary = regexp.MustCompile(`^(?i:(grand |sub)?totals?|sum|summe|average|avg|mean|min(imum)?|max(imum)?):?$`)

func (b *body) classifyWords(text []byte) rowKind {
	delimiter := b.layout.delimiter
	if isBlank(text, delimiter) {
		return skippedRow
	} else if b.stated {
		return readingRow
	}
	text = bytes.TrimPrefix(text, []byte(format.BOM))
	if bytes.Equal(text, b.header) {
		if slices.Equal(b.layout.names, b.names) {
			return skippedRow
		}
		return headerRow
	}
	if b.lead < 0 && !isComment(text, delimiter) {
		// In a table of text, only the same names in another order are a header.
		if c, _, _ := nextCell(text, 0, delimiter); len(b.names) < 2 || !slices.Contains(b.names, string(c.text)) {
			return readingRow
		}
	}
	row := newSampleRow(text, delimiter)
	var lead cell
	if b.lead >= 0 && b.lead < len(row.cells) {
		lead = row.cells[b.lead]
	}
	fits := row.fits(len(b.layout.names))
	switch {
	case row.comment && (!fits || lead.isWord() || bytes.HasPrefix(text, []byte("# ")) || annotation.Match(text)):
		return skippedRow
	case b.lead < 0 && row.used == len(b.names) && countNames(row, b.names) == row.used:
		return headerRow
	case b.lead < 0 || lead.isData() && !sharesNames(row, b.names):
		return readingRow
	case b.repeatsHead(text):
		return skippedRow
	case summary.Match(lead.text) && b.first.hasTime():
		return strayRow
	case row.data > 0 && (row.hasTime() || !sharesNames(row, b.names) || countNames(row, b.names) < 2):
		return readingRow
	case row.data == 0 && b.afterHeader && row.isUnits(sampleRow{cells: make([]cell, len(row.cells))}):
		return skippedRow
	case lead.isEmpty() && countNames(row, b.names) < 2:
		return readingRow
	case row.filled > 1 && (sharesNames(row, b.names) || lead.isNamed(b.leadName)):
		return headerRow
	case !fits || !b.mayBeHeader(row):
		return readingRow
	case b.named:
		return strayRow
	}
	return unsureRow
}

// repeatsHead reports whether a row is one of the head's. Where readings start with a number or a time, the same
// first word is enough, since the rest may be another serial number.
func (b *body) repeatsHead(text []byte) bool {
	word, _, _ := nextCell(text, 0, b.layout.delimiter)
	telling := b.first.cells[0].isData() && word.isWord() && Find(b.names, string(word.text)) < 0
	return slices.ContainsFunc(b.repeated, func(known []byte) bool {
		c, _, _ := nextCell(known, 0, b.layout.delimiter)
		return bytes.Equal(known, text) || telling && bytes.Equal(c.text, word.text)
	})
}

// mayBeHeader reports whether a row has different words throughout, where a reading has a time or several numbers.
func (b *body) mayBeHeader(row sampleRow) bool {
	return row.filled > 1 && row.filled >= len(b.layout.names)-1 && (b.first.data > 1 || b.first.hasTime()) &&
		countNames(row, namesOf(row)) == row.filled
}

// adopt returns the shape of the rows under a further header.
func (b *body) adopt(text []byte) shape {
	text = bytes.TrimPrefix(text, []byte(format.BOM))
	s, row := b.layout.shape, newSampleRow(text, b.layout.delimiter)
	switch {
	case bytes.Equal(text, b.header):
		s.names = b.names
	case b.numbered:
		s.names = nameColumns(append([]cell{{text: []byte(rowNumbers)}}, row.cells...))
	default:
		s.names = namesOf(row)
	}
	if b.named { // keep the user's spelling
		s.names = slices.Clone(s.names)
		for i, name := range s.names {
			if own := Find(b.names, name); own >= 0 && !slices.Contains(s.names, b.names[own]) {
				s.names[i] = b.names[own]
			}
		}
	}
	if b.lead >= 0 {
		b.lead = max(Find(s.names, b.leadName), 0)
	}
	s.trailing, b.afterHeader = false, true
	return s
}

func (b *body) unsure(row []byte) error {
	return fmt.Errorf("%.60q is neither a reading nor the header; if it precedes the first reading, set "+
		"header_row and data_row; if it heads a new table, put that in a file of its own; "+
		"else start it with # or remove it", row)
}
