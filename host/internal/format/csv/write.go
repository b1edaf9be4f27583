package csv

import (
	"bytes"
	"slices"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/json"
)

// A Style says how rows are written.
type Style struct {
	Delimiter, Decimal byte
	CRLF               bool
}

// StyleOf returns the style that a format asks for.
func StyleOf(o options) Style {
	s := Style{Delimiter: o.delimiter, Decimal: o.decimal}
	switch {
	case s.Delimiter != 0:
	case s.Decimal == ',':
		s.Delimiter = ';'
	default:
		s.Delimiter = ','
	}
	return s
}

// ReadHeader returns the names in the first row of a file that is to be appended
// to, and the style to go on in. There are none if head is blank.
func ReadHeader(head []byte, o options) ([]string, Style) {
	head = bytes.TrimPrefix(head, []byte("\xef\xbb\xbf"))
	delimiter, start := readSepLine(head)
	head = bytes.TrimLeft(head[start:], "\r\n")
	style := StyleOf(o)
	var cells []cell
	for _, d := range []byte(string(style.Delimiter) + delimiters) {
		row, _, _ := cutRow(head, d, false)
		if found := split(row, d); len(found) > len(cells) && (delimiter == 0 || d == delimiter) && len(row) > 0 {
			cells, style.Delimiter, style.CRLF = found, d, bytes.HasPrefix(head[len(row):], []byte("\r\n"))
		}
	}
	var names []string
	for _, c := range cells {
		name := c.unescape(nil)
		if len(name) > 0 && name[0] == '\'' && isFormula(name[1:]) {
			name = name[1:]
		}
		names = append(names, string(name))
	}
	return names, style
}

// AppendHeader appends a row of names, without a line break.
func (s Style) AppendHeader(dst []byte, names []string) []byte {
	values := make([]record.Value, len(names))
	for i, name := range names {
		values[i] = record.TextValue([]byte(name))
	}
	return s.AppendRow(dst, values)
}

// AppendRow appends a row, without a line break. Null and missing values are empty cells.
func (s Style) AppendRow(dst []byte, values []record.Value) []byte {
	if s.Delimiter != ' ' && !slices.ContainsFunc(values, func(v record.Value) bool { return v.Kind > record.Null }) {
		dst = append(dst, "NA"...) // readers skip a row with nothing in it
	}
	for i, v := range values {
		if i > 0 {
			dst = append(dst, s.Delimiter)
		}
		switch {
		case v.Kind <= record.Null && s.Delimiter == ' ':
			dst = append(dst, "NA"...) // readers take several spaces for one
		case v.Kind <= record.Null:
		case v.Kind == record.Text:
			dst = s.appendText(dst, v.Bytes)
		case v.Kind == record.JSON && (v.Bytes[0] == '{' || v.Bytes[0] == '['):
			dst = appendQuoted(dst, json.AppendValue(nil, v))
		default:
			dst = s.appendNumber(dst, v)
		}
	}
	return dst
}

// AppendBreak ends a row.
func (s Style) AppendBreak(dst []byte) []byte {
	if s.CRLF {
		dst = append(dst, '\r')
	}
	return append(dst, '\n')
}

func (s Style) appendNumber(dst []byte, v record.Value) []byte {
	start := len(dst)
	dst = json.AppendValue(dst, v)
	if i := bytes.IndexByte(dst[start:], '.'); i >= 0 && s.Decimal == ',' {
		dst[start+i] = ','
	}
	if bytes.IndexByte(dst[start:], s.Delimiter) >= 0 {
		return appendQuoted(dst[:start], bytes.Clone(dst[start:]))
	}
	return dst
}

func (s Style) appendText(dst, text []byte) []byte {
	if isFormula(text) {
		return appendQuoted(dst, append([]byte{'\''}, text...))
	}
	// Every likely delimiter is quoted: a spreadsheet may split at one that is not ours, and find a formula after it.
	v, scalar := cell{text: text}.scalar()
	if scalar && v.Kind == record.Null || isComment(text, s.Delimiter) ||
		len(bytes.TrimSpace(text)) < len(text) ||
		bytes.ContainsAny(text, "\"\r\n"+delimiters) || bytes.IndexByte(text, s.Delimiter) >= 0 {
		return appendQuoted(dst, text)
	}
	return append(dst, text...)
}

// isFormula reports whether a spreadsheet would run the text.
func isFormula(text []byte) bool {
	text = bytes.TrimLeft(text, " ")
	if len(text) == 0 {
		return false
	}
	switch text[0] {
	case '=', '@', '\t', '\r':
		return true
	case '+', '-':
		_, isNumber := parseMarked(text[1:])
		return len(text) > 1 && !isNumber && !isFraction(text[1:])
	}
	return false
}

func appendQuoted(dst, text []byte) []byte {
	dst = append(dst, '"')
	for _, c := range text {
		if dst = append(dst, c); c == '"' {
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}
