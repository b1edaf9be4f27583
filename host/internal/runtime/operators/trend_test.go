package operators

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

const trendPipeline = `
[input.in]
[actor.line]
from = ["in"]
use = "trend"
params = { field = "v", over = "%s", alarm_increase = 0.05, alarm_count = 3 }
[output.out]
from = ["line"]
[output.alarm]
from = ["line.alarm"]
`

type trendPoint struct {
	t int64
	v float64
}

// leastSquares fits a line afresh, in two passes. It returns the slope and the value at time end.
func leastSquares(points []trendPoint, end int64) (slope, value float64) {
	var x, y, xx, xy float64
	for _, p := range points {
		x, y = x+float64(p.t-end), y+p.v
	}
	x, y = x/float64(len(points))/1e9, y/float64(len(points))
	for _, p := range points {
		dx := float64(p.t-end)/1e9 - x
		xx, xy = xx+dx*dx, xy+dx*(p.v-y)
	}
	if xx > 0 {
		slope = xy / xx
	}
	return slope, y - slope*x
}

// trendTrial returns a trial and what it must emit. Times are of today's size, and out of order.
func trendTrial(rng *rand.Rand) (tr trial, lines, alarms []emitted) {
	unit := pick(rng, time.Millisecond, time.Second, 24*time.Hour)
	over := pick(rng, 3*unit, 10*unit, 40*unit)
	tr = trial{text: fmt.Sprintf(trendPipeline, over), keepsState: true}
	seen, latest, alarmed, clock := map[string][]trendPoint{}, map[string]int64{}, map[string]bool{}, 0
	for range 150 {
		if clock += rng.IntN(2); rng.IntN(50) == 0 {
			clock += 30
		}
		key, p := pick(rng, "a", "b"), trendPoint{1.7e18 + int64(clock+rng.IntN(6))*int64(unit), 100 + 20*rng.Float64()}
		tr.messages = append(tr.messages, sample(key, p.t, fmt.Sprintf(`"v":%v`, p.v)))
		seen[key], latest[key] = append(seen[key], p), max(latest[key], p.t)

		end := latest[key]
		gone := func(p trendPoint) bool { return p.t <= end-int64(over) }
		if gone(p) {
			continue
		}
		points, oldest := slices.DeleteFunc(slices.Clone(seen[key]), gone), end
		for _, p := range points {
			oldest = min(oldest, p.t)
		}
		slope, value := leastSquares(points, end)
		line := emitted{
			key: key, time: end, payload: fmt.Sprintf(`{"slope":%v,"intercept":%v,"count":%d}`,
				slope, value, len(points)),
		}
		rise := slope * float64(end-oldest) / 1e9
		high := len(points) >= 3 && rise > 0.05*math.Abs(value-rise)
		if high && !alarmed[key] {
			alarms = append(alarms, line)
		}
		lines, alarmed[key] = append(lines, line), high
	}
	return tr, lines, alarms
}

func sameLine(got, want emitted) bool {
	var a, b struct {
		Slope, Intercept float64
		Count            int
	}
	if json.Unmarshal([]byte(got.payload), &a) != nil || json.Unmarshal([]byte(want.payload), &b) != nil {
		return false
	}
	return got.key == want.key && got.time == want.time && a.Count == b.Count &&
		math.Abs(a.Slope-b.Slope) <= 1e-7*math.Abs(b.Slope) && math.Abs(a.Intercept-b.Intercept) <= 1e-9
}

func TestTrendEqualsAFreshFit(t *testing.T) {
	eachSeed(t, 25, func(t *testing.T, rng *rand.Rand) {
		tr, lines, alarms := trendTrial(rng)
		got := tr.run(t, rng)
		tr.compare(t, "out", got["out"], lines, sameLine)
		tr.compare(t, "alarm", got["alarm"], alarms, sameLine)
	})
}
