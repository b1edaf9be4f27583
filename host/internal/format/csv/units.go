package csv

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
)

// The parts of what loggers write below a column's name.
const (
	symbol = `([nuµμmcdhkKMG]?(m|g|s|A|V|W|Wh|Ah|VA|var|VAr|Hz|Pa|bar|N|Nm|J|l|L|S|mol|Ohm|Ω)|[KCFh%]|min|` +
		`(°|º|(?i:deg(rees?)?[ _]?))[CFK]?|℃|℉|% ?(?i:rh)|` +
		`(?i:ppm|ppb|psi|rpm|dBm?|lu?x|mmHg|inHg|mph|gpm|ft|pH|NTU|sec|(volt|amp|watt|second|meter|metre)s?|` +
		`celsius|percent|unitless))(\^?-?[123]|[²³])?`
	typeName = `(?i:u?(int|integer|float|long)(8|16|32|64)?|double|real|string|bool|boolean|datetime(:\w+)?)`
	// Campbell Scientific's loggers also say how each column was processed.
	processing = `TS|RN|Avg|Smp|Min|Max|Tot|Std|WVc|TMx|TMn`
	timeUnit   = `UTC|(?i:(unix|epoch)( time)?|(yyyy|yy|mm|dd|hh|ss)([-/.: T]+(yyyy|yy|mm|dd|hh|ss))+)`
)

var unit = regexp.MustCompile(`^(` + strings.Join([]string{
	`\[.*\]`, `\(.*\)`, `(1/)?` + symbol + `([/*·. ]` + symbol + `)*`, typeName, processing, timeUnit,
}, "|") + `)$`)

// isUnits reports whether the row gives the units or types of the columns of first, a reading.
// Most of its words above first's numbers must be known ones.
func (r sampleRow) isUnits(first sampleRow) bool {
	if r.comment || r.used > len(first.cells) || len(r.cells) < first.used-1 {
		return false
	}
	if r.used > 1 && string(r.cells[0].text) == "TS" && string(r.cells[1].text) == "RN" {
		return true
	}
	if r.used > 0 && !slices.ContainsFunc(r.cells, func(c cell) bool { return len(bytes.Trim(c.text, "-=")) > 0 }) {
		return true // a ruler, or dashes for no unit
	}
	var known, other int
	for i, c := range r.cells[:r.used] {
		switch {
		case c.isData() && string(c.text) != "1":
			return false
		case !c.isWord() || string(c.text) == "-" || first.cells[i].isWord() && first.data > 0:
		case unit.Match(c.text):
			known++
		default:
			other++
		}
	}
	return known > other && (r.data == 0 || known > r.data)
}
