package record

import (
	"bytes"
	"math"
	"strconv"
	"time"
)

const secondsPerDay = 86400

// serials are the formats that count from another day than 1 January 1970.
var serials = []string{"excel", "filetime", "ticks"}

func (c *clock) readSerial(format string, text []byte) bool {
	switch format {
	case "excel":
		return c.readExcel(text)
	case "filetime":
		c.zoned = true
		return c.readTicks(1601, text)
	}
	// .NET counts ticks on the local clock as well as in UTC, so time_zone applies.
	return c.readTicks(1, text)
}

// readExcel reads a spreadsheet's days since 30 December 1899.
func (c *clock) readExcel(text []byte) bool {
	text = bytes.Replace(text, []byte(","), []byte("."), 1)
	d, ok := cutDecimal(text)
	days, err := strconv.ParseFloat(string(text), 64)
	// Spreadsheets disagree about the days before March 1900, and a fraction alone is a time with no date.
	if !ok || err != nil || days < 61 {
		return false
	}
	const daysTo1970, farOff = 25569, 1e6
	seconds := (min(days, farOff) - daysTo1970) * secondsPerDay
	// 08:00 is written as .333333, and must not become 07:59:59.971.
	lastDigit := secondsPerDay * math.Pow10(d.exponent-len(d.fraction))
	if whole := math.Round(seconds); lastDigit < 1 && math.Abs(seconds-whole) < lastDigit {
		seconds = whole
	}
	c.set(time.UnixMilli(int64(math.Round(seconds * 1000))).UTC())
	return true
}

// readTicks reads a count of 100 ns since the start of a year.
func (c *clock) readTicks(year int, text []byte) bool {
	d, ok := cutDecimal(text)
	n, fits := d.scaled(0)
	c.set(time.Unix(time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC).Unix()+n/1e7, n%1e7*100).UTC())
	return ok && fits
}

// readDotNet reads /Date(1714550400000)/. The milliseconds are in UTC, also where the sender's offset follows them.
func (c *clock) readDotNet(text []byte) bool {
	inner, opens := bytes.CutPrefix(bytes.Trim(text, `\/`), []byte("Date("))
	inner, closes := bytes.CutSuffix(inner, []byte(")"))
	if !opens || !closes {
		return false
	}
	if at := bytes.LastIndexAny(inner, "+-"); at > 0 {
		s := cursor{text: inner, at: at}
		if s.offset(); !s.done() {
			return false
		}
		inner = inner[:at]
	}
	ms, err := strconv.ParseInt(string(inner), 10, 64)
	*c = clock{zoned: true}
	c.set(time.UnixMilli(ms).UTC())
	return err == nil
}
