// Package measure summarises durations over a recent period, in fixed memory.
package measure

import (
	"math"
	"math/bits"
	"sync"
	"time"
)

// A summary covers the current slot and those before it: 50 to 60 seconds.
const (
	slotLength = 10 * time.Second
	slots      = 6
)

// Each doubling has 16 buckets, so a percentile is off by at most 3%. The last starts past an hour.
const (
	fineBits = 4
	buckets  = (43 - fineBits) << fineBits
)

// A Recorder collects durations. The zero value is ready, and safe for concurrent use.
// Its times are read from any one clock that starts at or after zero and never goes back.
type Recorder struct {
	mu    sync.Mutex
	slots [slots]*slot
	count int64
	total float64
}

type slot struct {
	number   time.Duration
	count    int64
	total    float64
	min, max time.Duration
	buckets  [buckets]uint32
}

func bucket(d time.Duration) int {
	shift := max(bits.Len64(uint64(d))-fineBits-1, 0)
	return min(shift<<fineBits+int(d>>shift), buckets-1)
}

// middle is the inverse of bucket.
func middle(i int) time.Duration {
	shift := max(i>>fineBits-1, 0)
	return time.Duration(i-shift<<fineBits)<<shift + 1<<shift/2
}

// Add notes that n records each took d.
func (r *Recorder) Add(now, d time.Duration, n int) {
	d = max(d, 0)
	r.mu.Lock()
	defer r.mu.Unlock()
	number := now / slotLength
	s := r.slots[number%slots]
	if s == nil {
		s = &slot{number: -1}
		r.slots[number%slots] = s
	}
	if s.number != number {
		*s = slot{number: number, min: math.MaxInt64}
	}
	total := float64(d) * float64(n)
	s.count, s.total, s.min, s.max = s.count+int64(n), s.total+total, min(s.min, d), max(s.max, d)
	s.buckets[bucket(d)] += uint32(n)
	r.count, r.total = r.count+int64(n), r.total+total
}

// A Summary describes the records of the recent period. With none, its durations are zero.
type Summary struct {
	Count                         int64
	Min, Mean, Max, P50, P90, P99 time.Duration
	// AllCount and AllSeconds count and sum everything that was ever added.
	AllCount   int64
	AllSeconds float64
}

// Summary describes what was added recently.
func (r *Recorder) Summary(now time.Duration) Summary {
	r.mu.Lock()
	defer r.mu.Unlock()
	sum := Summary{AllCount: r.count, AllSeconds: r.total / float64(time.Second)}
	var counts [buckets]int64
	var total float64
	least := time.Duration(math.MaxInt64)
	for _, s := range r.slots {
		if s == nil || s.number <= now/slotLength-slots {
			continue
		}
		sum.Count, total, least, sum.Max = sum.Count+s.count, total+s.total, min(least, s.min), max(sum.Max, s.max)
		for i, n := range s.buckets {
			counts[i] += int64(n)
		}
	}
	if sum.Count == 0 {
		return sum
	}
	sum.Min, sum.Mean = least, time.Duration(total/float64(sum.Count))
	percentile := func(percent int64) time.Duration {
		i := 0
		for left := (sum.Count*percent + 99) / 100; i < buckets-1 && left > counts[i]; i++ {
			left -= counts[i]
		}
		return min(max(middle(i), sum.Min), sum.Max)
	}
	sum.P50, sum.P90, sum.P99 = percentile(50), percentile(90), percentile(99)
	return sum
}

// Plus returns the summary of two recorders' records. Each percentile is the higher of theirs, and so an upper bound.
func (s Summary) Plus(other Summary) Summary {
	s.AllCount, s.AllSeconds = s.AllCount+other.AllCount, s.AllSeconds+other.AllSeconds
	if other.Count == 0 {
		return s
	}
	if s.Count == 0 || other.Min < s.Min {
		s.Min = other.Min
	}
	s.Count += other.Count
	s.Mean += time.Duration(float64(other.Mean-s.Mean) * float64(other.Count) / float64(s.Count))
	s.Max = max(s.Max, other.Max)
	s.P50, s.P90, s.P99 = max(s.P50, other.P50), max(s.P90, other.P90), max(s.P99, other.P99)
	return s
}
