package record

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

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
		"1.5.2024 8:00":                     "2024-05-01T08:00:00Z",
		"13.05.2024, 08:00:00,25":           "2024-05-13T08:00:00.25Z",
		"2024-05-01 12:30:00 AM":            "2024-05-01T00:30:00Z",
		"2024-05-01 8:00 pm GMT+5:30":       "2024-05-01T14:30:00Z",
		"2024-05-01 08:00:00 UTC -4":        "2024-05-01T12:00:00Z",
		"20240501 083000":                   "2024-05-01T08:30:00Z",
		"20240501083000":                    "2024-05-01T08:30:00Z",
		"20240501083000250":                 "2024-05-01T08:30:00.25Z",
		"/Date(-1500)/":                     "1969-12-31T23:59:58.5Z",
		`\/Date(1714550400000-0500)\/`:      "2024-05-01T08:00:00Z",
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
			"2024-01/31", "05.13.2024", "2024-01-31 13:00 PM", "/Date(1+x)/"},
		"names CET, which time_zone": {"2024-01-31 08:00 CET"},
		`time = ["Date", "Time"]`:    {"08:00:00"},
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
		{"2006-01-02 15:04 MST", text("2024-02-01 08:00 GMT+2"), "2024-02-01T06:00:00Z"},
		{"2006-01-02 15:04 MST", text("2024-02-01 08:00 -03"), "2024-02-01T11:00:00Z"},
		{time.UnixDate, text("Thu Feb  1 08:00:00 UTC-04:30 2024"), "2024-02-01T12:30:00Z"},
		{"2006-01-02 15:04 -0700 MST", text("2024-02-01 08:00 -0800 PST"), "2024-02-01T16:00:00Z"},
		{"2006-01-02 15:04 MST-0700", text("2024-02-01 08:00 UTC+0200"), "2024-02-01T06:00:00Z"},
		{time.RFC3339, text("2024-02-01T08:00:00Z"), "2024-02-01T08:00:00Z"},
		{"2006-01-02T15:04:05Z", text("2024-02-01T08:00:00Z"), "2024-02-01T08:00:00Z"},
		{"2006-01-02 15:04+02:00", text("2024-02-01 08:00+02:00"), "2024-02-01T06:00:00Z"},
		{"%FT%TZ", text("2024-02-01T08:00:00Z"), "2024-02-01T08:00:00Z"},
		{"%F %T -05:00", text("2024-02-01 08:00:00 -05:00"), "2024-02-01T13:00:00Z"},
		{"%Y %j %H%M", text("2024 32 130"), "2024-02-01T00:30:00Z"},
		{"%Y%m%d %H%M%S", text("20240201 12345"), "2024-02-01T00:23:45Z"},
		{"%Y%m%d%H%M", IntValue(202405010830), "2024-05-01T07:30:00Z"},
		{"excel", IntValue(45413), "2024-04-30T23:00:00Z"},
		{"excel", text("45413,33333"), "2024-05-01T07:00:00Z"},
		{"excel", FloatValue(45413.5 + 0.25/86400), "2024-05-01T11:00:00.25Z"},
		{"excel", FloatValue(0.25), ""},
		{"excel", IntValue(1714550400), ""},
		{"filetime", IntValue(133590240000000001), "2024-05-01T08:00:00.0000001Z"},
		{"ticks", text("638501472000000000"), "2024-05-01T07:00:00Z"},
		{"ticks", IntValue(0), ""},
	} {
		p, err := NewTimeParser(c.format, zone)
		must.OK(t, err)
		ns, err := p.Parse(c.value)
		if got := string(AppendTime(nil, ns)); (err != nil) != (c.want == "") || err == nil && got != c.want {
			t.Errorf("%q of %+v: got %s, %v; want %q", c.format, c.value, got, err, c.want)
		}
	}
	for _, format := range []string{"YYYY-MM-DD", "unix_s", "%H:%M", "%Y %Q", "%Y %", "%F %I:%M", "%Y-%M-%d"} {
		if _, err := NewTimeParser(format, nil); err == nil || !strings.Contains(err.Error(), "time_format") {
			t.Errorf("%q: got %v", format, err)
		}
	}
}

func TestZones(t *testing.T) {
	for _, c := range [][3]string{
		{"+02:00", "2024-05-01 08:00", "2024-05-01T06:00:00Z"},
		{"UTC+2", "2024-05-01 08:00", "2024-05-01T06:00:00Z"},
		{"GMT-04:00", "2024-05-01 08:00", "2024-05-01T12:00:00Z"},
		{"-0330", "2024-05-01 08:00 +01", "2024-05-01T07:00:00Z"},
		{"Europe/Berlin", "2024-10-27 02:30", "2024-10-27T00:30:00Z"},
		{"Europe/Berlin", "2024-10-27 02:30 CEST", "2024-10-27T00:30:00Z"},
		{"Europe/Berlin", "2024-10-27 02:30 CET", "2024-10-27T01:30:00Z"},
		{"Europe/Berlin", "2024-07-01 08:00 CET", "2024-07-01T07:00:00Z"},
		{"America/Los_Angeles", "2024-11-03 01:30", "2024-11-03T08:30:00Z"},
		{"America/Los_Angeles", "2024-11-03 1:30 AM PST", "2024-11-03T09:30:00Z"},
		{"America/Los_Angeles", "2024-03-10 02:00", "2024-03-10T10:00:00Z"},
		{"Europe/Berlin", "2024-03-31 02:00", "2024-03-31T01:00:00Z"},
		{"Australia/Sydney", "2024-01-01 11:00 AEDT", "2024-01-01T00:00:00Z"},
	} {
		p := must.Get(NewTimeParser("", must.Get(ParseZone(c[0]))(t)))(t)
		if ns, err := p.Parse(TextValue([]byte(c[1]))); err != nil || string(AppendTime(nil, ns)) != c[2] {
			t.Errorf("%s: got %s, %v", c, AppendTime(nil, ns), err)
		}
	}
	for _, name := range []string{"CEST", "+25:00", "UTC+", "2"} {
		if _, err := ParseZone(name); err == nil {
			t.Errorf("%q is a zone", name)
		}
	}
}

func TestAdviceWorksWhenPasted(t *testing.T) {
	advised := regexp.MustCompile(`time_format = "([^"]*)"`)
	for _, c := range [][3]string{
		{"", "01/05/2024 08:30", "2024-05-01T08:30:00Z"},
		{"", "5/13/24 8:30:00 PM", "2024-05-13T20:30:00Z"},
		{"", "13-05-2024", "2024-05-13T00:00:00Z"},
		{"", "13.05.24 08:30:00.5", "2024-05-13T08:30:00.5Z"},
		{"", "01-May-2024 08:30:00", "2024-05-01T08:30:00Z"},
		{"", "Wed, 01 May 2024 08:30:00 +0200", "2024-05-01T06:30:00Z"},
		{"", "2024 5 1 8 30", "2024-05-01T08:30:00Z"},
		{"%d/%m/%Y %H:%M", "13/05/2024 08:30:00 GMT+2", "2024-05-13T06:30:00Z"},
		{"", "20240501 830", "2024-05-01T08:30:00Z"},
		{"", "20240501 83000", "2024-05-01T08:30:00Z"},
		{"", "45413.25", "2024-05-01T06:00:00Z"},
		{"", "133590240000000000", "2024-05-01T08:00:00Z"},
		{"", "638501472000000000", "2024-05-01T08:00:00Z"},
		{"", "202405010830", "2024-05-01T08:30:00Z"},
		{"", "240501083000", "2024-05-01T08:30:00Z"},
		{"", "20240501", "2024-05-01T00:00:00Z"},
		{"yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "2024-05-01T08:30:00.250+02:00", "2024-05-01T06:30:00.25Z"},
		{"M/d/yy h:mm:ss tt", "5/1/24 8:30:00 PM", "2024-05-01T20:30:00Z"},
		{"DD.MM.YYYY HH:MM:SS", "01.05.2024 08:30:00", "2024-05-01T08:30:00Z"},
		{"yyyy-MM-ddTHH:mm:ssZ", "2024-05-01T08:30:00Z", "2024-05-01T08:30:00Z"},
	} {
		v := TextValue([]byte(c[1]))
		p, err := NewTimeParser(c[0], nil)
		if err == nil {
			var ns int64
			if ns, err = p.Parse(v); err == nil {
				err = p.Doubt(v, ns)
			}
		} else if !strings.Contains(err.Error(), "Java-style") {
			t.Errorf("%s: %v", c, err)
		}
		var readings []string
		for _, match := range advised.FindAllStringSubmatch(fmt.Sprint(err), -1) {
			ns := must.Get(must.Get(NewTimeParser(match[1], nil))(t).Parse(v))(t)
			readings = append(readings, string(AppendTime(nil, ns)))
		}
		if !slices.Contains(readings, c[2]) {
			t.Errorf("%s: %v leads to %s", c, err, readings)
		}
	}
}

func FuzzTime(f *testing.F) {
	f.Add("%F %T%z", "2024-01-31T08:00:00.5+01:00", int64(0))
	f.Add("%y%j%b%p%I", "1e5", int64(math.MinInt64+1))
	f.Add("", "1969-12-31T23:59:59.9Z", int64(math.MaxInt64-1))
	f.Add("excel", "45413.25", int64(1))
	f.Add("ticks", "/Date(1714550400000+0200)/", int64(1))
	f.Add("2006-01-02 15:04 MST", "2024-10-27 02:30 CEST", int64(1))
	f.Add("dd/MM/yyyy h:mm a", "27.10.2024 2:30 AM", int64(1))
	f.Add("%Y %j %H%M", "2024 32 130", int64(1))
	berlin := must.Get(ParseZone("Europe/Berlin"))(f)
	f.Fuzz(func(t *testing.T, format, text string, ns int64) {
		written := AppendTime(nil, ns)
		if want := time.Unix(0, ns).UTC().Format(time.RFC3339Nano); string(written) != want {
			t.Errorf("wrote %s, want %s", written, want)
		}
		if back, err := ParseTime(written); ns != NoTime && ns != EndOfTime && (err != nil || back != ns) {
			t.Errorf("%s reads back as %d, %v", written, back, err)
		}
		_, _ = ParseZone("+" + text)
		if got, err := ParseTime([]byte(text)); err == nil {
			_ = defaultTimeParser.Doubt(TextValue([]byte(text)), got)
			if want, err := time.Parse(time.RFC3339, text); err == nil && !want.Equal(time.Unix(0, got)) {
				t.Errorf("%q reads as %d, want %v", text, got, want)
			}
		}
		if p, err := NewTimeParser(format, berlin); err == nil {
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
