package record

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A TimeParser reads event times as the options time_format and time_zone say.
// Goroutines may share one.
type TimeParser struct {
	zone *time.Location
	// At most one of these is set. With none, the text's look decides.
	unit    *epochUnit
	serial  string
	pattern string // strftime
	layout  string // Go
	// format is what the user wrote, for messages.
	format string
}

// An epochUnit is a unit in which numbers count from 1970.
type epochUnit struct {
	name string
	// A unit is 10^digits nanoseconds.
	digits int
	nanos  int64
	// below bounds the numbers that are taken to have this unit.
	below int64
}

// Each unit takes over where the next larger one would mean the year 5138, which in itself is 1973.
var epochUnits = [...]epochUnit{
	{"unix", 9, 1e9, 1e11},
	{"unix_ms", 6, 1e6, 1e14},
	{"unix_us", 3, 1e3, 1e17},
	{"unix_ns", 0, 1, math.MaxInt64},
}

var defaultTimeParser = TimeParser{zone: time.UTC}

// writtenOffset finds an offset that a format ends with as plain text, such as the Z of %FT%TZ.
var writtenOffset = regexp.MustCompile(`(%[A-Za-z]|[\d ])(Z|UTC|GMT|(?:UTC|GMT)?[+-][01]\d:?(?:00|30|45))$`)

// NewTimeParser returns a parser for format: unix, unix_ms, unix_us, unix_ns, excel, filetime,
// ticks, a strftime pattern, a Go layout, or "" for what ParseTime reads. Times that name
// no zone are in zone, or in UTC if that is nil.
func NewTimeParser(format string, zone *time.Location) (*TimeParser, error) {
	if zone == nil {
		zone = time.UTC
	}
	p := &TimeParser{zone: zone, format: format}
	for i := range epochUnits {
		if epochUnits[i].name == format {
			p.unit = &epochUnits[i]
			return p, nil
		}
	}
	var err error
	switch {
	case format == "":
	case slices.Contains(serials, format):
		p.serial = format
	case strings.Contains(format, "%"):
		p.pattern, err = compilePattern(writtenOffset.ReplaceAllString(format, "${1}%z"))
	case strings.Contains(strings.ToLower(format), "yy"):
		err = fmt.Errorf("is a Java-style pattern; write it as strftime does: %s", choices([]string{fromJava(format)}))
	case strings.Contains(format, "06") && strings.Contains(format, "-07"):
		p.layout = format
	case strings.Contains(format, "06"):
		p.layout = writtenOffset.ReplaceAllString(format, "${1}MST")
	default:
		err = errors.New(`has no year; write unix, unix_ms, unix_us, unix_ns, excel, filetime, ticks, ` +
			`a strftime pattern such as "%d/%m/%Y %H:%M:%S" or a Go layout such as "02/01/2006 15:04:05"`)
	}
	if err != nil {
		return nil, fmt.Errorf("time_format %q %w", format, err)
	}
	return p, nil
}

// ParseTime reads RFC 3339 and its common spellings, in UTC if no zone is given,
// or a count of seconds, ms, µs or ns since 1970, told apart by its size.
func ParseTime(text []byte) (int64, error) { return defaultTimeParser.Parse(TextValue(text)) }

// Parse returns the time in a number or text. A local time that comes twice is the first of the two.
func (p *TimeParser) Parse(v Value) (int64, error) {
	ns, _, err := p.Read(v)
	return ns, err
}

// Read is Parse, and also reports whether the time depends on a zone other than UTC.
func (p *TimeParser) Read(v Value) (ns int64, local bool, err error) {
	switch v.Kind {
	case Int:
		if p.format == "" || p.unit != nil {
			unit := p.unitOf(v.Int())
			if ns := v.Int() * unit.nanos; ns/unit.nanos == v.Int() && ns != NoTime && ns != EndOfTime {
				return ns, false, nil
			}
		}
		fallthrough
	case Float:
		if _, ok := cutDecimal(v.Bytes); ok {
			return p.parseText(v.Bytes)
		}
		var buf [32]byte
		return p.parseText(AppendTimeText(buf[:0], v))
	case Text, JSON:
		return p.parseText(v.Bytes)
	case Bool:
		return 0, false, fmt.Errorf("%t is not a time", v.Bits != 0)
	default:
		return 0, false, errors.New("null is not a time")
	}
}

// AppendTimeText appends the text of a time or a part of one, which is nothing unless v is a number or text.
func AppendTimeText(dst []byte, v Value) []byte {
	switch v.Kind {
	case Int:
		return strconv.AppendInt(dst, v.Int(), 10)
	case Float:
		if _, ok := cutDecimal(v.Bytes); !ok {
			return strconv.AppendFloat(dst, v.Float(), 'f', -1, 64)
		}
	}
	return append(dst, bytes.TrimSpace(v.Bytes)...)
}

func (p *TimeParser) unitOf(n int64) *epochUnit {
	if p.unit != nil {
		return p.unit
	}
	i := 0
	for i < len(epochUnits)-1 && (n >= epochUnits[i].below || n <= -epochUnits[i].below) {
		i++
	}
	return &epochUnits[i]
}

func (p *TimeParser) parseText(text []byte) (ns int64, local bool, err error) {
	if ns, ok := readUTC(text); ok && p.format == "" {
		return ns, false, nil
	}
	text = bytes.TrimSpace(text)
	var c clock
	if p.format == "" || p.unit != nil {
		if d, ok := cutDecimal(text); ok {
			whole, ok := d.scaled(0)
			if ns, fits := d.scaled(p.unitOf(whole).digits); ok && fits && ns != NoTime && ns != EndOfTime {
				return ns, false, nil
			}
			if p.unit != nil || !c.readDigits(len(d.whole), text) {
				return 0, false, outOfRange(text)
			}
			return p.resolve(&c, text)
		}
	}
	if !p.read(&c, text) || !c.valid() {
		return 0, false, p.unreadable(text)
	}
	return p.resolve(&c, text)
}

// read reports whether text is a time that is not counted from 1970.
func (p *TimeParser) read(c *clock, text []byte) bool {
	switch {
	case p.layout != "":
		return c.readLayout(p.layout, text)
	case p.pattern != "":
		return c.readPattern(p.pattern, text)
	case p.serial != "":
		return c.readSerial(p.serial, text)
	}
	return p.unit == nil && (c.readDate(text) || c.readDotNet(text))
}

// readDigits reads 20240501083000, with or without milliseconds, which is too large for a count since 1970.
func (c *clock) readDigits(count int, text []byte) bool {
	return (count == 14 && c.readPattern("%Y%m%d%H%M%S", text) ||
		count == 17 && c.readPattern("%Y%m%d%H%M%S%f", text)) && c.valid()
}

// resolve turns the clock that was read from text into a time.
func (p *TimeParser) resolve(c *clock, text []byte) (ns int64, local bool, err error) {
	seconds, known := c.unix(p.zone)
	if !known {
		return 0, false, fmt.Errorf(`%q names %.8s, which time_zone = %q does not use; `+
			`set time_zone to the name of a place that does`, shown(text), c.abbreviation, p.zone)
	}
	ns, fits := toNanos(seconds, c.nanos)
	if !fits || ns == NoTime || ns == EndOfTime {
		return 0, false, outOfRange(text)
	}
	return ns, !c.zoned && p.zone != time.UTC, nil
}

func shown(text []byte) string { return string(text[:min(len(text), 64)]) }

func outOfRange(text []byte) error {
	return fmt.Errorf("the time %q lies outside the years 1678 to 2261; if it is read wrongly, set time_format",
		shown(text))
}

func (p *TimeParser) unreadable(text []byte) error {
	switch patterns := patternsFor(text); {
	case p.format != "" && patterns != nil:
		return fmt.Errorf("%q is not a time in time_format %q; it fits %s", shown(text), p.format, choices(patterns))
	case p.format != "":
		return fmt.Errorf("%q is not a time in time_format %q", shown(text), p.format)
	case len(patterns) > 1:
		return fmt.Errorf("%q may have its day or its month first; say which with %s", shown(text), choices(patterns))
	case patterns != nil:
		return fmt.Errorf("%q is not a time that is read by default; set %s", shown(text), choices(patterns))
	}
	if len(text) > 2 && (text[1] == ':' || text[2] == ':') {
		return fmt.Errorf(`%q is not a time, as it starts with no date; `+
			`if another field has that, name both, as in time = ["Date", "Time"]`, shown(text))
	}
	return fmt.Errorf("%q is not a time; write it like 2024-01-31T08:00:00Z or as a number since 1970, "+
		"or set time_format", shown(text))
}

func toNanos(seconds int64, nanos int) (ns int64, fits bool) {
	ns = seconds*1e9 + int64(nanos)
	// An overflow would leave a different number of seconds.
	back, rest := ns/1e9, ns%1e9
	if rest < 0 {
		back--
	}
	return ns, back == seconds
}
