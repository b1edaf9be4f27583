package record

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// directives are the letters that readPattern knows after a %.
const directives = "YymdjbBaAHIpMSfzZ%"

// synonyms spell the other directives in those.
var synonyms = strings.NewReplacer(
	"%%", "%%", "%F", "%Y-%m-%d", "%T", "%H:%M:%S", "%D", "%m/%d/%y", "%R", "%H:%M", "%h", "%b",
	"%e", " %d", "%k", " %H", "%l", " %I", "%L", "%f", "%N", "%f", "%3f", "%f", "%6f", "%f", "%9f", "%f", "%:z", "%z",
	"%-d", "%d", "%-m", "%m", "%-H", "%H", "%-I", "%I",
)

// compilePattern checks a strftime pattern and reduces it to the basic directives.
func compilePattern(format string) (string, error) {
	pattern := synonyms.Replace(format)
	var used string
	for i := 0; i < len(pattern); i++ {
		if pattern[i] != '%' {
			continue
		}
		if i++; i == len(pattern) || !strings.Contains(directives, pattern[i:i+1]) {
			return "", fmt.Errorf("has the unknown directive %q; use %%Y %%y %%m %%d %%j %%b %%a %%H %%I %%p %%M %%S "+
				"%%f %%z %%F %%T, or unix for seconds since 1970", pattern[i-1:min(i+1, len(pattern))])
		}
		used += pattern[i : i+1]
	}
	switch {
	case !strings.ContainsAny(used, "Yy"):
		return "", errors.New("has no year; add %Y")
	case strings.Contains(used, "d") && !strings.ContainsAny(used, "mbBj"):
		return "", errors.New("has a day but no month; the month is %m, and %M is the minute")
	case strings.Contains(used, "I") != strings.Contains(used, "p"):
		return "", errors.New("needs both %I and %p for a 12-hour clock, or %H alone")
	}
	return pattern, nil
}

// readPattern reads text as a compiled pattern says.
func (c *clock) readPattern(pattern string, text []byte) bool {
	s := cursor{text: text}
	c.scan(pattern, &s)
	return s.done()
}

// scan reads as much as the pattern describes.
func (c *clock) scan(pattern string, s *cursor) {
	c.month, c.day = 1, 1
	yearDay, halfDay := -1, 0
	for i := 0; i < len(pattern) && !s.failed; i++ {
		if pattern[i] == ' ' {
			s.spaces()
			continue
		}
		if pattern[i] != '%' {
			s.need(pattern[i])
			continue
		}
		i++
		switch pattern[i] {
		case 'Y':
			c.year = s.number(4, 4)
		case 'y':
			// As in POSIX, 69 is 1969 and 68 is 2068.
			c.year = 1969 + (s.number(2, 2)+31)%100
		case 'm':
			c.month = s.number(1, 2)
		case 'd':
			c.day = s.number(1, 2)
		case 'j':
			yearDay = s.number(1, 3)
		case 'b', 'B':
			c.month = 1 + s.name(12, func(i int) string { return time.Month(i + 1).String() })
		case 'a', 'A':
			s.name(7, func(i int) string { return time.Weekday(i).String() })
		case 'H':
			if n := c.readShortClock(pattern[i+1:], s); n > 0 {
				i += n
			} else {
				c.hour = s.number(1, 2)
			}
		case 'I':
			hour := s.number(1, 2)
			c.hour, s.failed = hour%12, hour < 1 || hour > 12
		case 'p':
			halfDay = s.halfDay()
		case 'M':
			c.minute = s.number(1, 2)
		case 'S':
			c.second = s.number(1, 2)
			// A fraction is welcome where the pattern does not expect one.
			if next := pattern[i+1:]; !strings.HasPrefix(next, ".") && s.take('.') ||
				!strings.HasPrefix(next, ",") && s.take(',') {
				c.nanos = s.fraction()
			}
		case 'f':
			c.nanos = s.fraction()
		case 'z', 'Z':
			c.zone(s)
		default:
			s.need('%')
		}
	}
	c.hour += 12 * halfDay
	if yearDay >= 0 {
		year, month, day := time.Date(c.year, 1, yearDay, 0, 0, 0, 0, time.UTC).Date()
		c.month, c.day, s.failed = int(month), day, s.failed || year != c.year
	}
}

// readShortClock reads a time such as 830 for %H%M, which has lost its leading zeros by being a number.
// rest is the pattern after %H. It returns how much of that it has read, which is 0 for any other text.
func (c *clock) readShortClock(rest string, s *cursor) int {
	digits, _ := cutDigits(s.text[s.at:])
	if rest != "%M" && rest != "%M%S" || len(digits) >= len(rest)+2 || len(digits) > 1 && digits[0] == '0' ||
		s.at > 0 && s.text[s.at-1]-'0' <= 9 {
		return 0
	}
	n := s.number(1, len(digits))
	if rest == "%M%S" {
		n, c.second = n/100, n%100
	}
	c.hour, c.minute = n/100, n%100
	return len(rest)
}

// halfDay reads AM as 0 and PM as 1.
func (s *cursor) halfDay() int {
	return s.name(2, func(i int) string { return [...]string{"AM", "PM"}[i] })
}

// name reads one of count English names, whole or as three letters, and returns its index.
func (s *cursor) name(count int, names func(int) string) int {
	for i := range count {
		if name := names(i); s.word(name) || s.word(name[:min(3, len(name))]) {
			return i
		}
	}
	s.failed = true
	return 0
}
