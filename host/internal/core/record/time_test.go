package record

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/brume-edge/brume/internal/must"
)

func TestParseTime(t *testing.T) {
	for text, want := range map[string]string{
		"2024-01-31T08:00:00Z":              "2024-01-31T08:00:00Z",
		"2012-02-22T16:46:28.9670320+00:00": "2012-02-22T16:46:28.967032Z",
		" 2024-01-31 08:00:00,5 +0100 ":     "2024-01-31T07:00:00.5Z",
		"2024-01-31t08:00:00.1234567891z":   "2024-01-31T08:00:00.123456789Z",
		"2024/1/31 8:00":                    "2024-01-31T08:00:00Z",
		"2024-01-31 08:00:00-03":            "2024-01-31T11:00:00Z",
		"2024-01-31 08:00:00 UTC":           "2024-01-31T08:00:00Z",
		"2024-02-29":                        "2024-02-29T00:00:00Z",
		"20240131T080000Z":                  "2024-01-31T08:00:00Z",
		"2016-12-31T23:59:60Z":              "2017-01-01T00:00:00Z",
		"1461148512":                        "2016-04-20T10:35:12Z",
		"1461148512.938":                    "2016-04-20T10:35:12.938Z",
		"1461148512.123456789":              "2016-04-20T10:35:12.123456789Z",
		"1.461148512938e9":                  "2016-04-20T10:35:12.938Z",
		"1461148512938.5":                   "2016-04-20T10:35:12.9385Z",
		"1461148512938001":                  "2016-04-20T10:35:12.938001Z",
		"1461148512938000001":               "2016-04-20T10:35:12.938000001Z",
		"-1.5":                              "1969-12-31T23:59:58.5Z",
		"0e99999999999":                     "1970-01-01T00:00:00Z",
	} {
		ns, err := ParseTime([]byte(text))
		if got := string(AppendTime(nil, ns)); err != nil || got != want {
			t.Errorf("%q: got %s, %v; want %s", text, got, err, want)
		}
		if v, ok := ParseNumber([]byte(text)); ok {
			if got, err := defaultTimeParser.Parse(v); err != nil || got != ns {
				t.Errorf("%q as a number: got %d, %v; want %d", text, got, err, ns)
			}
		}
	}
}

func TestParseTimeRefuses(t *testing.T) {
	for want, texts := range map[string][]string{
		"day or its month first; say which with time_format": {"01/02/2024", "1.2.24 08:00"},
		"outside the years": {"9999-01-01", "0001-01-01T00:00:00Z", "99999999999",
			"1e30", "9223372036854775807", "-9223372036854775808"},
		"is not a time": {"", "noon", "2023-02-29", "2024-13-01", "2024-01-31T24:00:00", "2024-01-31T08:00:00.",
			"2024-01-31 08:00 CET", "2024-01/31"},
	} {
		for _, text := range texts {
			if _, err := ParseTime([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q: got %v, want %q", text, err, want)
			}
		}
	}
}

func TestTimeFormat(t *testing.T) {
	zone := time.FixedZone("CET", 3600)
	text := func(s string) Value { return TextValue([]byte(s)) }
	for _, c := range []struct {
		format string
		value  Value
		want   string // empty for an error
	}{
		{"", text("2024-01-31 08:00:00"), "2024-01-31T07:00:00Z"},
		{"", text("2024-01-31 08:00:00Z"), "2024-01-31T08:00:00Z"},
		{"", FloatValue(1461148512.938), "2016-04-20T10:35:12.938Z"},
		{"", IntValue(99999999999), ""},
		{"", BoolValue(true), ""},
		{"", Value{Kind: Null}, ""},
		{"unix_ms", IntValue(1500), "1970-01-01T00:00:01.5Z"},
		{"unix_us", text("1.5"), "1970-01-01T00:00:00.0000015Z"},
		{"unix_ns", IntValue(7), "1970-01-01T00:00:00.000000007Z"},
		{"unix", IntValue(1461148512938), ""},
		{"unix", text("2024-01-31"), ""},
		{"%d/%m/%Y %H:%M:%S", text("1/02/2024 08:00:00.25"), "2024-02-01T07:00:00.25Z"},
		{"%d/%m/%Y", text("30/02/2024"), ""},
		{"%D %I:%M %p", text("01/02/69 12:30 am"), "1969-01-01T23:30:00Z"},
		{"%a %e %b %y, %T.%f%z", text("Wed  3 January 24, 13:00:00.5-0100"), "2024-01-03T14:00:00.5Z"},
		{"%Y%m%d%H%M%S", IntValue(20240131080000), "2024-01-31T07:00:00Z"},
		{"Line 1: %Y-%j", text("Line 1: 2024-366"), "2024-12-30T23:00:00Z"},
		{"%Y-%j", text("2023-366"), ""},
		{"%d %b %Y", text("31 Apr 2024"), ""},
		{"%d %B %Y %I:%M %p", text("1 mar 2024 1:00PM"), "2024-03-01T12:00:00Z"},
		{"%F %T.%f", text("2024-03-01 08:00:00.1234567"), "2024-03-01T07:00:00.1234567Z"},
		{"%F %T:%f", text("2024-03-01 08:00:00:250"), "2024-03-01T07:00:00.25Z"},
		{"%H.%M.%S.%d.%m.%Y", text("08.00.00.01.03.2024"), "2024-03-01T07:00:00Z"},
		{"%F %T %Z", text("2016-12-31 23:59:60 UTC"), "2017-01-01T00:00:00Z"},
		{"%F %T %Z", text("2024-03-01 08:00:00 GMT+02"), "2024-03-01T06:00:00Z"},
		{"%F %T %Z", text("2024-03-01 08:00:00 PST"), ""},
		{"02.01.2006 15:04", text("01.02.2024 08:00"), "2024-02-01T07:00:00Z"},
		{"2006-01-02 15:04 MST", text("2024-02-01 08:00 CET"), "2024-02-01T07:00:00Z"},
		{"2006-01-02 15:04 MST", text("2024-02-01 08:00 PST"), ""},
	} {
		p, err := NewTimeParser(c.format, zone)
		must.OK(t, err)
		ns, err := p.Parse(c.value)
		if got := string(AppendTime(nil, ns)); (err != nil) != (c.want == "") || err == nil && got != c.want {
			t.Errorf("%q of %+v: got %s, %v; want %q", c.format, c.value, got, err, c.want)
		}
	}
	for _, format := range []string{"YYYY-MM-DD", "unix_s", "%H:%M", "%Y %Q", "%Y %", "%F %I:%M"} {
		if _, err := NewTimeParser(format, nil); err == nil || !strings.Contains(err.Error(), "time_format") {
			t.Errorf("%q: got %v", format, err)
		}
	}
}

func FuzzTime(f *testing.F) {
	f.Add("%F %T%z", "2024-01-31T08:00:00.5+01:00", int64(0))
	f.Add("%y%j%b%p%I", "1e5", int64(math.MinInt64+1))
	f.Add("", "1969-12-31T23:59:59.9Z", int64(math.MaxInt64-1))
	f.Fuzz(func(t *testing.T, format, text string, ns int64) {
		written := AppendTime(nil, ns)
		if want := time.Unix(0, ns).UTC().Format(time.RFC3339Nano); string(written) != want {
			t.Errorf("wrote %s, want %s", written, want)
		}
		if back, err := ParseTime(written); ns != NoTime && ns != EndOfTime && (err != nil || back != ns) {
			t.Errorf("%s reads back as %d, %v", written, back, err)
		}
		if got, err := ParseTime([]byte(text)); err == nil {
			if want, err := time.Parse(time.RFC3339, text); err == nil && !want.Equal(time.Unix(0, got)) {
				t.Errorf("%q reads as %d, want %v", text, got, want)
			}
		}
		if p, err := NewTimeParser(format, nil); err == nil {
			if got, err := p.Parse(TextValue([]byte(text))); err == nil && (got == NoTime || got == EndOfTime) {
				t.Errorf("%q reads as a reserved time", text)
			}
		}
	})
}

func TestParseNumber(t *testing.T) {
	for text, want := range map[string]Value{
		"0071": IntValue(71), " +5\t": IntValue(5), "-0": IntValue(0), "9007199254740993": IntValue(9007199254740993),
		"-9223372036854775808": IntValue(math.MinInt64), "9223372036854775808": FloatValue(1 << 63),
		".5": FloatValue(0.5), "5.": FloatValue(5), "1E3": FloatValue(1000),
		"": {}, ".": {}, "-": {}, "1e": {}, "1 2": {}, "0x10": {}, "1_000": {}, "NaN": {},
		"Inf": {}, "1e999": {}, "1,5": {},
	} {
		if got, ok := ParseNumber([]byte(text)); got.Kind != want.Kind || got.Bits != want.Bits ||
			ok != (want.Kind != Missing) {
			t.Errorf("%q: got %+v, %t; want %+v", text, got, ok, want)
		}
	}
}

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "1h30m": 90 * time.Minute, "7d": 168 * time.Hour, "1.5d": 36 * time.Hour,
		"1d12h": 36 * time.Hour, "-1d1h": -25 * time.Hour,
	} {
		if got, err := ParseDuration(text); err != nil || got != want {
			t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "5", "d", "1h1d", "1d-1h", "1d1d", "2 days", "200000d", "106751d24h"} {
		if got, err := ParseDuration(text); err == nil {
			t.Errorf("%q: got %v", text, got)
		}
	}
}
