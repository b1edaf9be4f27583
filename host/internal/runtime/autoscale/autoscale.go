// Package autoscale decides how many instances an actor needs. It has no clock: the
// caller says what happened in each period, and applies the answer.
package autoscale

import (
	"fmt"
	"math"
	"time"
)

// Utilisation is the arrival rate over the rate that the instances could serve. The gap
// between low and high is the hysteresis: no step down leads to a step up at the same load.
const (
	low       = 0.45
	aim       = 0.6
	high      = 0.8
	saturated = 0.9
)

const (
	// smoothing is the time constant of every average.
	smoothing = 2 * time.Second
	// upDelay is how long an actor must be short of instances before it gets more.
	upDelay = 3 * time.Second
	// An actor must have too many instances for the down delay before it loses any. The delay doubles each time a step
	// down is undone, and is reset after twice maxDownDelay without a step up.
	minDownDelay = 15 * time.Second
	maxDownDelay = 10 * time.Minute

	// headroom is the part of the latency target that fewer instances may be expected to use.
	headroom = 0.7
	// minShare is the least part of the actors' time that makes one worth more instances.
	minShare = 0.25
	// minSpread is the least part of its instances that must work side by side for more to help.
	minSpread = 0.6
)

// A Period is what an actor did since the last one.
type Period struct {
	Length    time.Duration
	Instances int
	Records   int64
	// Busy adds up its instances' time in calls, and Occupied is how long at least one was in a call.
	Busy, Occupied time.Duration
	// Others is how long the other actors were occupied. They take turns with this one.
	Others time.Duration
	// Latency is the mean over its records.
	Latency time.Duration
}

// A Scaler decides for one actor. Set the exported fields before the first period.
type Scaler struct {
	Min, Max int
	Target   time.Duration

	load      load
	instances int
	// short and spare are how long it has had too few instances, or too many.
	short, spare time.Duration
	downDelay    time.Duration
	// shrunk says that the last step was down, and sinceUp is the time since the last one up.
	shrunk  bool
	sinceUp time.Duration
}

// A load holds smoothed rates, each for one second.
type load struct {
	records, busy, occupied, others float64
	// waited is the latency times the records, so that quiet periods weigh little.
	waited float64
}

func (l *load) add(p Period, weight float64) {
	mix := func(mean *float64, sum float64) { *mean += weight * (sum/p.Length.Seconds() - *mean) }
	mix(&l.records, float64(p.Records))
	mix(&l.busy, p.Busy.Seconds())
	mix(&l.occupied, p.Occupied.Seconds())
	mix(&l.others, p.Others.Seconds())
	mix(&l.waited, p.Latency.Seconds()*float64(p.Records))
}

// utilisation returns how busy n instances would be, in the time that the other actors leave them.
func (l *load) utilisation(n int) float64 { return l.busy / float64(n) / max(1-l.others, minShare) }

// latency returns the mean latency, which falls to 0 once records stop coming.
func (l *load) latency() time.Duration {
	return time.Duration(l.waited / max(l.records, 0.1) * float64(time.Second))
}

// spread is how many instances work side by side. Light batches, or a key that cannot be spread, keep it low.
func (l *load) spread() float64 { return max(l.busy/max(l.occupied, 1e-9), 1) }

// Decide returns the number of instances to have now, and if that is a change, why.
func (s *Scaler) Decide(p Period) (instances int, why string) {
	if p.Length <= 0 {
		return p.Instances, ""
	}
	weight := 1 - math.Exp(-float64(p.Length)/float64(smoothing))
	if p.Instances != s.instances { // What was measured with another number no longer holds.
		s.instances, s.short, s.spare, weight = p.Instances, 0, 0, 1
	}
	s.load.add(p, weight)
	if s.sinceUp += p.Length; s.downDelay == 0 || s.sinceUp > 2*maxDownDelay {
		s.downDelay = minDownDelay
	}

	// An average stays high for a while after one spike, so only the periods that agree with it count.
	var latest load
	latest.add(p, 1)
	if n, _ := s.more(&latest); n > s.instances {
		s.short += p.Length
	}
	more, cause := s.more(&s.load)
	fewer := s.fewer()
	s.short, s.spare = lasted(more > s.instances, s.short), lasted(fewer < s.instances, s.spare+p.Length)
	switch {
	case s.short >= upDelay:
		if s.shrunk && s.sinceUp <= 2*maxDownDelay {
			s.downDelay = min(2*s.downDelay, maxDownDelay)
		}
		s.short, s.shrunk, s.sinceUp = 0, false, 0
		return more, cause + ": " + s.figures()
	case s.spare >= s.downDelay:
		s.spare, s.shrunk = 0, true
		return fewer, "the load has fallen: " + s.figures()
	}
	return s.instances, ""
}

func lasted(holds bool, d time.Duration) time.Duration {
	if !holds {
		return 0
	}
	return d
}

// more returns a larger number of instances and the reason, if the actor is short of them and more would help.
func (s *Scaler) more(l *load) (n int, cause string) {
	n = s.instances
	switch used := l.utilisation(n); {
	case l.occupied < minShare*(l.occupied+l.others) || l.spread() < minSpread*float64(n):
		return n, ""
	case used > saturated: // Back-pressure hides how much more there is to read.
		return min(2*n, s.Max), "it cannot keep up"
	case used > high:
		return min(int(math.Ceil(used*float64(n)/aim)), s.Max), "it is nearly always busy"
	case l.latency() > s.Target:
		return min(n+1, s.Max), "it is over its latency target"
	}
	return n, ""
}

// fewer returns the fewest instances that would serve the load with room to spare.
func (s *Scaler) fewer() int {
	l := &s.load
	for n := s.Min; n < s.instances; n++ {
		latency := float64(l.latency()) * max(l.spread()/float64(n), 1)
		if l.utilisation(n) < low && latency < headroom*float64(s.Target) {
			return n
		}
	}
	return s.instances
}

func (s *Scaler) figures() string {
	l := &s.load
	return fmt.Sprintf("%.0f records a second, %.0f%% busy, latency %s of %s",
		l.records, 100*min(l.utilisation(s.instances), 1), l.latency().Round(10*time.Microsecond), s.Target)
}
