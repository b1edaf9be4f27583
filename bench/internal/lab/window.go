package lab

import (
	"fmt"
	"iter"
	"math"
	"slices"
	"time"
)

// WindowSize is the length of every window in the benchmarks.
const WindowSize = time.Minute

// A Window is a result of the standard actor window.
type Window struct {
	Key        string
	Start, End time.Time
	Count      int
	Mean, Max  float64
}

// String gives the mean as a sum, which is whole, so that the order of additions does not matter.
func (w Window) String() string {
	return fmt.Sprintf("%s %s to %s: count %d, sum %.0f, max %v",
		w.Key, w.Start.Format(time.RFC3339Nano), w.End.Format(time.RFC3339Nano),
		w.Count, math.Round(w.Mean*float64(w.Count)), w.Max)
}

// WindowsOf works out each window from all of its readings, and returns them as ByKey would.
func WindowsOf(readings iter.Seq[Reading], slide time.Duration) (results []string) {
	machines := map[int][]Reading{}
	for r := range readings {
		machines[r.machine] = append(machines[r.machine], r)
	}
	for _, all := range machines {
		from := func(t time.Time) int {
			i, _ := slices.BinarySearchFunc(all, t, func(r Reading, t time.Time) int { return r.Time.Compare(t) })
			return i
		}
		for start := PlantStart.Add(slide - WindowSize); from(start) < len(all); start = start.Add(slide) {
			w, sum := Window{Key: all[0].Key(), Start: start, End: start.Add(WindowSize)}, 0.0
			for _, r := range all[from(w.Start):from(w.End)] {
				w.Count, sum, w.Max = w.Count+1, sum+float64(r.Power[0]), max(w.Max, float64(r.Power[0]))
			}
			if w.Count > 0 {
				w.Mean = sum / float64(w.Count)
				results = append(results, w.String())
			}
		}
	}
	return ByKey(results)
}
