package record

import (
	"fmt"
	"math"
	"strings"
	"time"
)

// ParseDuration reads a duration as Go does, with d for 24 hours as a first unit: 7d, 1d12h.
func ParseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	ok := err == nil
	if days, rest, found := strings.Cut(text, "d"); found {
		d, ok = parseDays(days, rest)
	}
	if !ok {
		return 0, fmt.Errorf(`%.64q is not a duration; `+
			`write numbers with units (ns, us, ms, s, m, h, d) such as "90s" or "1h30m", up to 292 years`, text)
	}
	return d, nil
}

func parseDays(days, rest string) (time.Duration, bool) {
	if strings.Trim(days, "+-.0123456789") != "" || strings.ContainsAny(rest, "+-") {
		return 0, false
	}
	hours, err := time.ParseDuration(days + "h")
	if err != nil {
		return 0, false
	}
	var tail time.Duration
	if rest != "" {
		if tail, err = time.ParseDuration(rest); err != nil {
			return 0, false
		}
	}
	if hours.Abs() > (math.MaxInt64-tail)/24 {
		return 0, false
	}
	if days[0] == '-' {
		tail = -tail
	}
	return 24*hours + tail, true
}
