package csv

import "bytes"

// maxRowLines bounds the lines of one row, and so how far an unclosed quote is followed.
const maxRowLines = 1000

// Cut returns the first row of data, which ends before a CR, an LF or the end of
// data, and the number of line breaks inside it. If more data may follow and the
// row is not yet complete, ok is false.
//
// A quoted cell may span lines. If that gives no well-formed row, the quote is
// taken to be a mistake and the row ends with its first line.
func (l *Dialect) Cut(data []byte, more bool) (row []byte, breaks int, ok bool) {
	row, breaks, ok = cutRow(data, l.delimiter, more)
	if breaks > 0 && l.walk(row, func(int, cell) error { return nil }) != nil {
		return row[:LineEnd(row)], 0, true
	}
	return row, breaks, ok
}

func cutRow(data []byte, delimiter byte, more bool) (row []byte, breaks int, ok bool) {
	first := LineEnd(data)
	if first == len(data) {
		return data, 0, !more
	}
	if bytes.IndexByte(data[:first], '"') < 0 {
		return data[:first], 0, true
	}
	for at := 0; ; at++ {
		at = skipPadding(data, at, delimiter)
		if at < len(data) && data[at] == '"' {
			end := closingQuote(data, at)
			if end > first {
				breaks += countBreaks(data[at:end])
			}
			if breaks >= maxRowLines || end == len(data) && !more {
				return data[:first], 0, true
			}
			at = skipPadding(data, min(end+1, len(data)), delimiter)
			if breaks > 0 && at < len(data) && data[at] != delimiter && !isBreak(data[at]) {
				return data[:first], 0, true
			}
		}
		for at < len(data) && data[at] != delimiter && !isBreak(data[at]) {
			at++
		}
		if at == len(data) && more {
			return nil, 0, false
		}
		if at == len(data) || data[at] != delimiter {
			return data[:at], breaks, true
		}
	}
}

// LineEnd returns the index of the first CR or LF in data, or its length.
func LineEnd(data []byte) int {
	// Searching by windows keeps a file that has only CRs from being scanned whole for each row.
	const window = 1024
	for at := 0; at < len(data); at += window {
		part := data[at:min(at+window, len(data))]
		lf := bytes.IndexByte(part, '\n')
		if lf >= 0 {
			part = part[:lf]
		}
		if cr := bytes.IndexByte(part, '\r'); cr >= 0 {
			return at + cr
		}
		if lf >= 0 {
			return at + lf
		}
	}
	return len(data)
}

// skipBreak returns data without the one line break that it starts with.
func skipBreak(data []byte) []byte {
	return bytes.TrimPrefix(bytes.TrimPrefix(data, []byte("\r")), []byte("\n"))
}

func isBreak(c byte) bool { return c == '\n' || c == '\r' }

func countBreaks(text []byte) int {
	return bytes.Count(text, []byte("\n")) + bytes.Count(text, []byte("\r")) - bytes.Count(text, []byte("\r\n"))
}

// closingQuote returns the index of the quote that closes the one at open, or the length of data.
func closingQuote(data []byte, open int) int {
	for at := open + 1; ; at += 2 {
		i := bytes.IndexByte(data[at:], '"')
		if i < 0 {
			return len(data)
		}
		if at += i; at+1 == len(data) || data[at+1] != '"' {
			return at
		}
	}
}

func isPadding(c, delimiter byte) bool { return (c == ' ' || c == '\t') && c != delimiter }

// skipPadding also skips the further spaces between aligned columns, but not the one after a closing quote.
func skipPadding(data []byte, at int, delimiter byte) int {
	for at < len(data) && (isPadding(data[at], delimiter) || data[at] == ' ' && (at == 0 || data[at-1] != '"')) {
		at++
	}
	return at
}
