package csv

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/json"
)

var (
	errUnclosed   = errors.New(`a quote is never closed; a quote inside a quoted cell is written twice ("")`)
	errAfterQuote = errors.New(`text follows a closing quote; a quote inside a quoted cell is written twice ("")`)
)

// A cell is the text between two delimiters, without its padding and outer quotes.
type cell struct {
	text   []byte
	quoted bool
}

// nextCell reads the cell that starts at row[at]. It ends at a delimiter or at len(row).
func nextCell(row []byte, at int, delimiter byte) (c cell, end int, err error) {
	at = skipPadding(row, at, delimiter)
	if at < len(row) && row[at] == '"' {
		quote := closingQuote(row, at)
		if quote == len(row) {
			return cell{text: row[at:]}, len(row), errUnclosed
		}
		end = skipPadding(row, quote+1, delimiter)
		if end < len(row) && row[end] != delimiter {
			return cell{text: row[at:]}, len(row), errAfterQuote
		}
		return cell{row[at+1 : quote], true}, end, nil
	}
	if end = at + bytes.IndexByte(row[at:], delimiter); end < at {
		end = len(row)
	}
	last := end
	for last > at && isPadding(row[last-1], delimiter) {
		last--
	}
	return cell{text: row[at:last]}, end, nil
}

// split returns the cells of a row. What follows a faulty quote counts as one cell.
func split(row []byte, delimiter byte) []cell {
	cells := make([]cell, 0, min(bytes.Count(row, []byte{delimiter})+1, maxColumns))
	for at := 0; at <= len(row) && len(cells) <= maxColumns; at++ {
		var c cell
		c, at, _ = nextCell(row, at, delimiter)
		cells = append(cells, c)
	}
	return cells
}

// scalar returns the cell's value if it is null, a boolean or a JSON number.
func (c cell) scalar() (record.Value, bool) {
	if len(c.text) > 0 && (c.text[0] == '-' || isDigit(c.text[0])) {
		if v, ok := number(c.text); ok {
			return v, true
		}
	}
	return c.keyword()
}

func (c cell) keyword() (record.Value, bool) {
	switch string(c.text) {
	case "true", "True", "TRUE":
		return record.BoolValue(true), true
	case "false", "False", "FALSE":
		return record.BoolValue(false), true
	case "", "NA", "N/A", "n/a", "#N/A", "null", "NULL":
		return record.Value{Kind: record.Null}, !c.quoted
	}
	if record.IsNotFinite(c.text) {
		return record.Value{Kind: record.Null}, true
	}
	return record.Value{}, false
}

// number reads text that starts with a digit or a minus, if it is a JSON number.
func number(text []byte) (record.Value, bool) {
	var n int64
	for _, c := range text {
		if !isDigit(c) {
			n = -1
			break
		}
		n = n*10 + int64(c-'0')
	}
	if n >= 0 && len(text) <= 18 {
		return record.IntValue(n), text[0] != '0' || len(text) == 1
	}
	return json.ParseNumber(text)
}

// value returns the cell as a typed value. Text that must be rewritten is put in spare.
func (c cell) value(decimal decimal, spare *record.Slab) (record.Value, error) {
	if !isWords(c.text) {
		return c.anyValue(decimal, spare)
	}
	if v, ok := c.keyword(); ok {
		return c.spelled(v, spare), nil
	}
	return record.TextValue(c.text), nil
}

// spelled adds the cell's text to a value, in case that becomes a key. Without spare it only becomes JSON.
func (c cell) spelled(v record.Value, spare *record.Slab) record.Value {
	if spare == nil || len(c.text) == 0 {
		return v
	}
	return v.WithWritten(c.text, spare)
}

// isWords reports whether text needs no unescaping and cannot be a number, as names and times are.
func isWords(text []byte) bool {
	var seen byte
	for _, c := range text {
		seen |= classes[c]
	}
	return seen == notNumeric
}

// The classes of a byte.
const (
	notNumeric = 1 << iota
	notVerbatim
)

var classes = func() (classes [256]byte) {
	for c := range classes {
		if c == '"' || c >= utf8.RuneSelf {
			classes[c] = notVerbatim
		} else if c > ' ' && !strings.ContainsRune("0123456789+-.,eE", rune(c)) {
			classes[c] = notNumeric
		}
	}
	return classes
}()

func (c cell) anyValue(decimal decimal, spare *record.Slab) (record.Value, error) {
	v, ok := c.scalar()
	if ok && (v.Kind != record.Float || !decimal.comma()) {
		// Of plain numbers, only those like 7.0 and -0 would make a key with another spelling.
		if n := len(c.text); n > 1 && c.text[n-1] == '0' && !isDigit(c.text[n-2]) {
			v = c.spelled(v, spare)
		}
		return v, nil
	}
	if n, ok := parseMarked(c.text); ok {
		switch decimal.classify(n) {
		case asFraction:
			v, _ = number(n.appendPlain(spare.Take(len(c.text)), n.mark))
			return c.spelled(v, spare), nil
		case asThousands:
			v, _ = number(n.appendPlain(spare.Take(len(c.text)), 0))
			return c.spelled(v, spare), nil
		case asAmbiguous:
			return v, fmt.Errorf(
				`%s could have a decimal mark or a thousands separator; set decimal = "," or decimal = "."`, c.text)
		case asWritten:
		}
	}
	if ok {
		return c.spelled(v, spare), nil
	}
	text := c.unescape(spare)
	if plain, ok := untypeset(text, spare); ok {
		if v, err := (cell{text: plain}).value(decimal, spare); err != nil || v.Kind != record.Text {
			return c.spelled(v, spare), err
		}
	}
	return record.TextValue(text), nil
}

// unescape returns the cell with single quotes.
func (c cell) unescape(spare *record.Slab) []byte {
	if !c.quoted || bytes.IndexByte(c.text, '"') < 0 {
		return c.text
	}
	text := spare.Take(len(c.text))
	for i := 0; i < len(c.text); i++ {
		if text = append(text, c.text[i]); c.text[i] == '"' {
			i++
		}
	}
	return text
}

func isDigit(c byte) bool { return c-'0' < 10 }
