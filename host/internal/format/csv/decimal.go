package csv

import (
	"bytes"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// decimal is what is known of the decimal mark. Only the option decimal settles what
// 1,234 means; a mark that was merely seen in other cells does not.
type decimal string

const (
	unknownMark decimal = "unknown"
	seenPoint   decimal = "point"
	seenComma   decimal = "comma"
	setPoint    decimal = "."
	setComma    decimal = ","
)

func (d decimal) comma() bool { return d == seenComma || d == setComma }

// A marked number has points or commas among its digits.
type marked struct {
	text []byte
	// mark is the last point or comma.
	mark byte
	// These say whether it can be the decimal mark, and whether it can separate thousands.
	fraction, thousands bool
}

// parseMarked reads numbers such as 23,5 and 1.234,5 and 1,234,567, and +021.50 as instruments write it.
func parseMarked(text []byte) (n marked, ok bool) {
	body, signed := text, len(text) > 0 && (text[0] == '-' || text[0] == '+')
	if signed {
		body = text[1:]
	}
	if len(body) == 0 || !isDigit(body[0]) {
		return n, false
	}
	last := -1
	for i, c := range body {
		if c == '.' || c == ',' {
			last = i
		} else if !isDigit(c) && (last < 0 || c|0x20 != 'e' && c != '-' && c != '+') {
			return n, false
		}
	}
	if last < 0 {
		return n, false
	}
	n = marked{text: text, mark: body[last]}
	whole := body[:last]
	plain := allDigits(whole) && (whole[0] != '0' || len(whole) == 1 || signed)
	n.fraction = isFraction(body[last+1:]) && (plain || isGrouped(whole, '.'+','-n.mark))
	isAddress := bytes.Count(body, []byte(".")) == 3
	n.thousands = isGrouped(body, n.mark) && !isAddress
	return n, n.fraction || n.thousands
}

// appendPlain appends the number as JSON, with the given decimal mark, if any.
func (n marked) appendPlain(dst []byte, mark byte) []byte {
	text := n.text
	if text[0] == '-' {
		dst = append(dst, '-')
	}
	for !isDigit(text[0]) || text[0] == '0' && isDigit(text[1]) {
		text = text[1:]
	}
	for _, c := range text {
		if c == mark {
			dst = append(dst, '.')
		} else if c != '.' && c != ',' {
			dst = append(dst, c)
		}
	}
	return dst
}

// untypeset respells a number that has a true minus sign, or no-break spaces between its thousands, as
// French and Nordic spreadsheets write. A plain space is left alone: "100 200" may be a code or a list.
func untypeset(text []byte, spare *record.Slab) (plain []byte, ok bool) {
	const minus, space, narrowSpace = "\u2212", "\u00a0", "\u202f"
	// The minus and the narrow space begin with the same byte.
	if bytes.IndexByte(text, space[0]) < 0 && bytes.IndexByte(text, minus[0]) < 0 {
		return nil, false
	}
	rest, negative := bytes.CutPrefix(text, []byte(minus))
	if !negative {
		rest, negative = bytes.CutPrefix(text, []byte("-"))
	}
	first := leadingDigits(rest)
	if first == 0 {
		return nil, false
	}
	if plain = spare.Take(len(text)); negative {
		plain = append(plain, '-')
	}
	plain, rest = append(plain, rest[:first]...), rest[first:]
	for first <= 3 {
		group := bytes.TrimPrefix(bytes.TrimPrefix(rest, []byte(space)), []byte(narrowSpace))
		if leadingDigits(group) != 3 {
			break
		}
		plain, rest = append(plain, group[:3]...), group[3:]
	}
	plain = append(plain, rest...)
	return plain, len(plain) < len(text)
}

func leadingDigits(text []byte) (n int) {
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return n
}

type reading int

const (
	asWritten reading = iota
	asFraction
	asThousands
	asAmbiguous
)

func (d decimal) classify(n marked) reading {
	ours := d.comma() == (n.mark == ',')
	switch {
	case ours && n.fraction, d == unknownMark && !n.thousands:
		return asFraction
	case ours || !n.thousands:
		return asWritten
	case d == setPoint || d == setComma:
		return asThousands
	case n.fraction:
		return asAmbiguous
	}
	return asWritten
}

// seenMark returns the decimal mark that the unambiguous numbers in rows have.
func seenMark(rows []sampleRow, delimiter byte) decimal {
	var points, commas int
	for _, row := range rows {
		for _, c := range row.cells {
			if n, ok := parseMarked(c.text); ok && !n.thousands && n.mark == ',' {
				commas++
			} else if ok && !n.thousands {
				points++
			}
		}
	}
	// A file with both, such as times with points beside readings with commas, is read cell by cell.
	switch {
	case commas > 0 && points == 0:
		return seenComma
	case points > 0 && (commas == 0 || delimiter == ','):
		return seenPoint
	}
	return unknownMark
}

// isGrouped reports whether text is digits in groups of three, such as 12,345.
func isGrouped(text []byte, separator byte) bool {
	if len(text) < 5 || len(text)%4 == 0 || text[0] == '0' {
		return false
	}
	for i, c := range text {
		if gap := (len(text)-i)%4 == 0; gap && c != separator || !gap && !isDigit(c) {
			return false
		}
	}
	return true
}

// isFraction reports whether text is digits, with or without an exponent.
func isFraction(text []byte) bool {
	e := bytes.IndexAny(text, "eE")
	if e < 0 {
		return allDigits(text)
	}
	exponent := text[e+1:]
	if len(exponent) > 0 && (exponent[0] == '-' || exponent[0] == '+') {
		exponent = exponent[1:]
	}
	return allDigits(text[:e]) && allDigits(exponent)
}

func allDigits(text []byte) bool { return len(text) > 0 && leadingDigits(text) == len(text) }
