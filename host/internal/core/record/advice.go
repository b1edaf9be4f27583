package record

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// This file works out which time_format to suggest. It suggests only what reads the text at hand.

// The parts that suggested patterns are made of.
var (
	datePatterns = strings.Split("%d/%m/%Y|%m/%d/%Y|%d-%m-%Y|%m-%d-%Y|%d.%m.%Y|%m.%d.%Y|%d %m %Y|%m %d %Y|"+
		"%d/%m/%y|%m/%d/%y|%y/%m/%d|%d-%m-%y|%m-%d-%y|%y-%m-%d|%d.%m.%y|%m.%d.%y|%y.%m.%d|"+
		"%Y-%m-%d|%Y/%m/%d|%Y.%m.%d|%Y %m %d|%Y%m%d|%Y-%b-%d|"+
		"%d-%b-%Y|%d-%b-%y|%d/%b/%Y|%d %b %Y|%b %d %Y|%b %d, %Y|%a, %d %b %Y|%a %b %d %Y", "|")
	dateEnds      = []string{" ", "T", ", ", "_", "-", ":"}
	clockPatterns = []string{
		"%H:%M:%S", "%H:%M", "%I:%M:%S %p", "%I:%M %p", "%H:%M:%S:%f", "%H.%M.%S", "%H-%M-%S",
		"%H%M", "%H%M%S", "%H %M %S", "%H %M",
	}
	// digitPatterns are dates that look like numbers.
	digitPatterns = []string{"%Y%m%d%H%M", "%y%m%d%H%M%S", "%Y%m%d", "%d%m%Y", "%m%d%Y", "%y%m%d"}
)

// patternsFor returns the patterns that read text, one for each order of its date.
func patternsFor(text []byte) (patterns []string) {
	for _, date := range datePatterns {
		if pattern := complete(date, text); pattern != "" {
			patterns = append(patterns, pattern)
		}
	}
	return patterns
}

// complete returns a pattern that starts with date and reads text, or "".
func complete(date string, text []byte) string {
	var c clock
	s := cursor{text: text}
	// A space in a pattern also matches none, which would let it split any long number.
	digits, _ := cutDigits(text)
	switch c.scan(date, &s); {
	case s.failed || !c.valid() || len(digits) > 4 && date != "%Y%m%d" || s.peek()-'0' <= 9:
		return ""
	case s.done():
		return date
	}
	for _, end := range dateEnds {
		for _, hours := range clockPatterns {
			for _, zone := range [...]string{"", " %z"} {
				c, pattern := clock{}, date+end+hours+zone
				if c.readPattern(pattern, text) && c.valid() {
					return pattern
				}
			}
		}
	}
	return ""
}

// choices writes each format as a line of a pipeline file.
func choices(formats []string) string {
	lines := make([]string, len(formats))
	for i, format := range formats {
		lines[i] = "time_format = " + strconv.Quote(format)
	}
	return strings.Join(lines, " or ")
}

// Doubt returns an error if v, which was read as the time ns before 2000, is a number that is also a recent date
// in another spelling. With a time_format there is no doubt.
func (p *TimeParser) Doubt(v Value, ns int64) error {
	text := AppendTimeText(nil, v)
	d, isNumber := cutDecimal(text)
	if !isNumber || p.format != "" {
		return nil
	}
	var readings []string
	try := func(format string, c *clock, read bool) {
		if read && c.valid() && c.year >= 2000 && c.year < 2040 {
			readings = append(readings, fmt.Sprintf("%s for %s", choices([]string{format}),
				c.in(time.UTC).Format(time.DateTime)))
		}
	}
	for _, serial := range serials {
		var c clock
		try(serial, &c, c.readSerial(serial, text))
	}
	for _, pattern := range digitPatterns {
		var c clock
		width := len(pattern) + 2*strings.Count(pattern, "%Y")
		try(pattern, &c, len(d.whole) == width && c.readPattern(pattern, text))
	}
	if readings == nil {
		return nil
	}
	whole, _ := d.scaled(0)
	return fmt.Errorf("%.64s may be a date, or a count since 1970; say which: set %s, or %s for %s",
		text, strings.Join(readings, ", "), choices([]string{p.unitOf(whole).name}), AppendTime(nil, ns))
}

var javaPart = regexp.MustCompile(`'[^']*'|y+|Y+|M+|m+|d+|D+|H+|h+|s+|S+|f+|F+|E+|a|A|tt|X+|x+|Z+|z+|K`)

// fromJava translates a pattern such as yyyy-MM-dd HH:mm:ss. People mix up its cases, so the order of the parts
// tells months from minutes.
func fromJava(format string) string {
	var hour, minute, second bool
	pattern := javaPart.ReplaceAllStringFunc(format, func(part string) string {
		switch letter := strings.ToLower(part[:1]); {
		case letter == "'":
			return strings.Trim(part, "'")
		case letter == "y" && len(part) == 2:
			return "%y"
		case letter == "y":
			return "%Y"
		case letter == "m" && len(part) > 2:
			return "%b"
		case letter == "m" && hour && !minute:
			minute = true
			return "%M"
		case letter == "m":
			return "%m"
		case part == "DDD":
			return "%j"
		case letter == "e", letter == "d" && len(part) > 2:
			return "%a"
		case letter == "d":
			return "%d"
		case letter == "h":
			hour = true
			return "%H"
		case letter == "s" && !second:
			second = true
			return "%S"
		case letter == "s", letter == "f":
			return "%f"
		case letter == "a", letter == "t":
			return "%p"
		}
		return "%z"
	})
	if strings.Contains(pattern, "%p") {
		return strings.Replace(pattern, "%H", "%I", 1)
	}
	return pattern
}
