package alarm

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/brume-edge/brume/sdk/go/actor"
)

// A level says where a value lies.
type level string

const (
	normal level = "normal"
	high   level = "high"
	low    level = "low"
)

type limits struct{ high, low limit }

// A limit is passed beyond trip, and until a value is back at reset. Both are missing if it is not set.
type limit struct{ trip, reset actor.Value }

func (l *limits) declare(s *actor.Setup) error {
	upper := s.Param("high", "The highest normal value.")
	lower := s.Param("low", "The lowest normal value.")
	deadband := s.Param("deadband", "How far back inside a limit a value must come to be normal again.").Default(0)

	band := finite(deadband)
	if band < 0 {
		deadband.Refuse("must be 0 or more")
	}
	l.high, l.low = newLimit(upper, -band), newLimit(lower, band)
	switch {
	case !upper.Given() && !lower.Given():
		return errors.New("an alarm needs a limit, such as high = 80 or low = 5")
	case !l.high.trip.Present() || !l.low.trip.Present():
	case l.low.trip.Compare(l.high.trip) > 0:
		lower.Refuse("must not be above high")
	case l.low.trip.Compare(l.high.reset) > 0:
		deadband.Refuse("must be at most high - low, or no value would end an alarm")
	}
	return nil
}

func finite(p *actor.Param) float64 {
	f := p.Float()
	if math.IsNaN(f) || math.IsInf(f, 0) {
		p.Refuse("must be a finite number")
	}
	return f
}

func newLimit(p *actor.Param, back float64) limit {
	f := finite(p)
	trip, ok := p.Value().Number()
	if !ok || back == 0 {
		return limit{trip, trip}
	}
	// Add them as decimals: in binary 0.3 - 0.1 falls short of 0.2, and a reading of 0.2 would not end the alarm.
	reset, _ := strconv.ParseFloat(strconv.FormatFloat(f+back, 'f', max(decimals(f), decimals(back)), 64), 64)
	return limit{trip, actor.FloatValue(reset)}
}

func decimals(f float64) int {
	_, fraction, _ := strings.Cut(strconv.FormatFloat(f, 'f', -1, 64), ".")
	return len(fraction)
}

// level returns that of a value which follows one at the level was. True and false are 1 and 0.
func (l *limits) level(v actor.Value, was level) level {
	if flag, ok := v.Bool(); ok {
		if v = actor.IntValue(0); flag {
			v = actor.IntValue(1)
		}
	}
	above, below := l.high.trip, l.low.trip
	switch was {
	case high:
		above = l.high.reset
	case low:
		below = l.low.reset
	}
	switch {
	case above.Present() && v.Compare(above) > 0:
		return high
	case below.Present() && v.Compare(below) < 0:
		return low
	}
	return normal
}
