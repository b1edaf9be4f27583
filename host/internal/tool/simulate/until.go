package simulate

import (
	"errors"
	"time"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// ParseUntil reads a stop time: a time of day, which is the next such, or a date and time. Both are in now's zone
// unless they name one.
func ParseUntil(text string, now time.Time) (time.Time, error) {
	for _, layout := range []string{"15:04", time.TimeOnly} {
		if clock, err := time.Parse(layout, text); err == nil {
			at := time.Date(now.Year(), now.Month(), now.Day(), clock.Hour(), clock.Minute(),
				clock.Second(), 0, now.Location())
			if !at.After(now) {
				at = at.AddDate(0, 0, 1)
			}
			return at, nil
		}
	}
	parser, err := record.NewTimeParser("", now.Location())
	if err != nil {
		return time.Time{}, err
	}
	ns, err := parser.Parse(record.TextValue([]byte(text)))
	switch {
	case err != nil:
		return time.Time{}, errors.New("which is not a time such as 18:30 or 2030-01-31T06:00:00Z")
	case ns <= now.UnixNano():
		return time.Time{}, errors.New("which has passed")
	}
	return time.Unix(0, ns), nil
}
