package modbus

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/brume-edge/brume/internal/must"
)

func TestPollsDoNotDriftAndEachLostOneIsCounted(t *testing.T) {
	s, start := schedule{every: time.Second}, time.Unix(100, 0)
	now, readings := start, int64(0)
	poll := func(takes time.Duration, works bool) (began time.Duration) {
		for wait := s.begin(now); wait > 0; wait = s.begin(now) {
			now = now.Add(wait + time.Millisecond)
		}
		began, now = now.Sub(start), now.Add(takes)
		if s.end(now, works); works {
			readings++
		}
		return began
	}
	for range 1000 {
		poll(300*time.Millisecond, true)
	}
	must.Equal(t, poll(2600*time.Millisecond, true), 1000*time.Second+time.Millisecond)
	must.Equal(t, poll(0, true), 1003*time.Second+time.Millisecond)
	now = now.Add(5 * time.Second)
	must.Equal(t, s.counts(now), [losses]int64{overrun: 2, missed: 4})
	poll(3*time.Second, false)
	poll(0, true)
	must.Equal(t, s.counts(now), [losses]int64{overrun: 2, missed: 4, failed: 3})

	r := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		poll(time.Duration(r.Int64N(3e9)), r.IntN(3) > 0)
		now = now.Add(time.Duration(r.Int64N(2e9)))
		lost := s.counts(now)
		must.Equal(t, readings+lost[missed]+lost[overrun]+lost[failed], int64(s.due.Sub(start)/time.Second))
	}
}
