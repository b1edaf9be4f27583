package record

import (
	"bytes"
	"errors"
	"fmt"
	"math"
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

// NewTimeParser returns a parser for format: unix, unix_ms, unix_us, unix_ns, a
// strftime pattern, a Go layout, or "" for what ParseTime reads. Times that name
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
	case strings.Contains(format, "%"):
		p.pattern, err = compilePattern(format)
	case strings.Contains(format, "06"):
		p.layout = format
	default:
		err = errors.New(`has no year; write unix, unix_ms, unix_us, unix_ns, ` +
			`a strftime pattern such as "%d/%m/%Y %H:%M:%S" or a Go layout such as "02/01/2006 15:04:05"`)
	}
	if err != nil {
		return nil, fmt.Errorf("time_format %q %w", format, err)
	}
	return p, nil
}

// ParseTime reads RFC 3339 and its common spellings, in UTC if no zone is given,
// or a count of seconds, ms, µs or ns since 1970, told apart by its size.
func ParseTime(text []byte) (int64, error) { return defaultTimeParser.parseText(text) }

// Parse returns the time in a number or text.
func (p *TimeParser) Parse(v Value) (int64, error) {
	var buf [32]byte
	switch v.Kind {
	case Int:
		if p.pattern == "" && p.layout == "" {
			unit := p.unitOf(v.Int())
			if ns := v.Int() * unit.nanos; ns/unit.nanos == v.Int() && ns != NoTime && ns != EndOfTime {
				return ns, nil
			}
		}
		return p.parseText(strconv.AppendInt(buf[:0], v.Int(), 10))
	case Float:
		if _, ok := cutDecimal(v.Bytes); ok {
			return p.parseText(v.Bytes)
		}
		return p.parseText(strconv.AppendFloat(buf[:0], v.Float(), 'f', -1, 64))
	case Text, JSON:
		return p.parseText(v.Bytes)
	case Bool:
		return 0, fmt.Errorf("%t is not a time", v.Bits != 0)
	default:
		return 0, errors.New("null is not a time")
	}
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

func (p *TimeParser) parseText(text []byte) (int64, error) {
	if ns, ok := readUTC(text); ok && p.format == "" {
		return ns, nil
	}
	text = bytes.TrimSpace(text)
	ns, read, fits := p.read(text)
	if read && fits && ns != NoTime && ns != EndOfTime {
		return ns, nil
	}
	shown := string(text[:min(len(text), 64)])
	switch {
	case read:
		return 0, fmt.Errorf("the time %q lies outside the years 1678 to 2261; if it is read wrongly, set time_format",
			shown)
	case p.format != "":
		return 0, fmt.Errorf("%q is not a time in time_format %q", shown, p.format)
	case yearIsLast(text):
		return 0, fmt.Errorf(`%q may have its day or its month first; `+
			`say which with time_format, such as "%%d/%%m/%%Y %%H:%%M:%%S"`, shown)
	}
	return 0, fmt.Errorf(
		"%q is not a time; write it like 2024-01-31T08:00:00Z or as a number since 1970, or set time_format", shown)
}

// read reports whether text is a time, and whether that fits an int64.
func (p *TimeParser) read(text []byte) (ns int64, read, fits bool) {
	var c clock
	switch {
	case p.layout != "":
		t, err := time.ParseInLocation(p.layout, string(text), p.zone)
		// Go takes a zone name that it does not know for UTC.
		name, offset := t.Zone()
		unknown := t.Location() != p.zone && offset == 0 && name != "" && name != "UTC" && name != "GMT"
		ns, fits = toNanos(t.Unix(), t.Nanosecond())
		return ns, err == nil && !unknown, fits
	case p.pattern != "":
		read = c.readPattern(p.pattern, text)
	default:
		if d, ok := cutDecimal(text); ok {
			whole, ok := d.scaled(0)
			ns, fits = d.scaled(p.unitOf(whole).digits)
			return ns, true, ok && fits
		}
		read = p.unit == nil && c.readISO(text)
	}
	if !read || !c.valid() {
		return 0, false, false
	}
	ns, fits = toNanos(c.unix(p.zone), c.nanos)
	return ns, true, fits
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

// yearIsLast recognises the start of dates such as 01/02/2024 and 1.2.24.
func yearIsLast(text []byte) bool {
	first, rest := cutDigits(text)
	if len(first) == 0 || len(first) > 2 || len(rest) == 0 || !isDateMark(rest[0]) {
		return false
	}
	second, tail := cutDigits(rest[1:])
	return len(second) > 0 && len(tail) > 0 && tail[0] == rest[0]
}
