package actor

import (
	"math"
	"time"
)

// A Time is an instant, in nanoseconds since the Unix epoch. Compare times
// with < and ==. They span the years 1678 to 2262.
type Time int64

// NoTime is before every real time. It is the watermark until there is one.
const NoTime Time = math.MinInt64

const endOfTime Time = math.MaxInt64

// TimeOf converts a time.Time. One that is out of range, as the zero time is,
// becomes NoTime or the last Time.
func TimeOf(t time.Time) Time {
	switch {
	case t.Before(time.Unix(0, math.MinInt64)):
		return NoTime
	case t.After(time.Unix(0, math.MaxInt64)):
		return endOfTime
	}
	return Time(t.UnixNano())
}

// UTC converts t to a time.Time. NoTime becomes the zero time.
func (t Time) UTC() time.Time {
	if t == NoTime {
		return time.Time{}
	}
	return time.Unix(0, int64(t)).UTC()
}

// String returns t in RFC 3339, as Brume writes it.
func (t Time) String() string { return t.UTC().Format(time.RFC3339Nano) }

// Add returns t+d. It stops at either end of the range instead of wrapping around.
func (t Time) Add(d time.Duration) Time {
	sum := t + Time(d)
	switch {
	case d > 0 && sum < t:
		return endOfTime
	case d < 0 && sum > t:
		return NoTime
	}
	return sum
}

// Sub returns t-u, or the longest duration of that sign if it does not fit.
func (t Time) Sub(u Time) time.Duration {
	d := time.Duration(t - u)
	switch {
	case t > u && d < 0:
		return math.MaxInt64
	case t < u && d > 0:
		return math.MinInt64
	}
	return d
}

// Truncate rounds t down to a multiple of d since the Unix epoch. If d is not positive it returns t.
func (t Time) Truncate(d time.Duration) Time {
	if d <= 0 {
		return t
	}
	excess := time.Duration(t) % d
	if excess < 0 {
		excess += d
	}
	return t.Add(-excess)
}

// A Zone is an IANA time zone, whose rules the host holds. The zero Zone is UTC.
type Zone struct {
	name    string
	imports Imports
}

// Zone returns the zone with a name such as "Europe/Berlin", if there is one. See also [Param.Zone].
func (c *Context) Zone(name string) (Zone, bool) {
	if _, ok := c.imports.ZoneOffset(bytesOf(name), 0); !ok {
		return Zone{}, false
	}
	return Zone{name, c.imports}, true
}

// Offset returns how far the zone's clocks are ahead of UTC at a time.
func (z Zone) Offset(at Time) time.Duration {
	if z.imports == nil {
		return 0
	}
	seconds, _ := z.imports.ZoneOffset(bytesOf(z.name), int64(at))
	return time.Duration(seconds) * time.Second
}
