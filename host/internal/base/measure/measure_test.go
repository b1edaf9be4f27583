package measure

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestPercentilesAreNearTheExactOnes(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 50 {
		var r Recorder
		var all []time.Duration
		for range 200 {
			d, n := time.Duration(rng.Int64N(1<<rng.IntN(40))), 1+rng.IntN(5)
			r.Add(time.Duration(len(all))*time.Millisecond*50, d, n)
			all = append(all, slices.Repeat([]time.Duration{d}, n)...)
		}
		slices.Sort(all)
		s := r.Summary(50 * time.Second)
		if s.Min != all[0] || s.Max != all[len(all)-1] || s.Count != int64(len(all)) {
			t.Fatalf("got %+v", s)
		}
		for percent, got := range map[int]time.Duration{50: s.P50, 90: s.P90, 99: s.P99} {
			if want := all[(len(all)*percent+99)/100-1]; math.Abs(float64(got-want)) > 0.032*float64(want) {
				t.Fatalf("p%d is %v, want %v", percent, got, want)
			}
		}
	}
}

func TestOldDurationsLeaveTheSummary(t *testing.T) {
	var r Recorder
	r.Add(0, time.Second, 1)
	r.Add(30*time.Second, time.Millisecond, 3)
	if s := r.Summary(time.Minute); s.Count != 3 || s.Max != time.Millisecond ||
		s.Mean != time.Millisecond || s.AllCount != 4 {
		t.Errorf("got %+v", s)
	}
	if s := r.Summary(time.Hour); s.Count != 0 || s.Min != 0 {
		t.Errorf("got %+v", s)
	}
}
