package modbus

import (
	"sync"
	"time"
)

// A loss is the reason why a poll that was due gave no reading.
type loss uint8

const (
	// missed polls fell due while the pipeline was not reading.
	missed loss = iota
	// overrun polls fell due while the one before was under way, or waited for the line.
	overrun
	// failed polls fell due while the device did not answer.
	failed
	losses
)

var lossNames = [losses]string{"missed_polls", "overruns", "failed_polls"}

// A schedule has a poll due at each multiple of every after the first, so that delays do not add up. A poll that has
// not begun within half of every is given up and counted. Any goroutine may use it.
type schedule struct {
	every time.Duration

	mu sync.Mutex
	// due is the time of the next poll, or zero before the first.
	due  time.Time
	lost [losses]int64
	// polling is true during a poll. Otherwise blame is the reason for polls that pass.
	polling bool
	blame   loss
}

// giveUp counts the polls that can no longer begin.
func (s *schedule) giveUp(now time.Time, reason loss) {
	if late := now.Sub(s.due) - s.every/2; late > 0 && !s.due.IsZero() {
		s.due = s.due.Add(late.Truncate(s.every) + s.every)
		s.lost[reason] += 1 + int64(late/s.every)
	}
}

// begin starts a poll if one is due. Otherwise it returns how long that is off.
func (s *schedule) begin(now time.Time) (wait time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.due.IsZero() {
		s.due = now
	}
	s.giveUp(now, s.blame)
	wait = max(0, s.due.Sub(now))
	s.polling = wait == 0
	return wait
}

// end ends a poll. One that gave no reading stays due, so it can be tried again.
func (s *schedule) end(now time.Time, gaveReading bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.polling = false; !gaveReading {
		s.blame = failed
		return
	}
	s.due = s.due.Add(s.every)
	s.giveUp(now, max(s.blame, overrun))
	s.blame = missed
}

// counts returns the polls that have been lost, for each reason.
func (s *schedule) counts(now time.Time) [losses]int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.polling {
		s.giveUp(now, s.blame)
	}
	return s.lost
}

// stop lets no more polls fall due.
func (s *schedule) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.due = time.Time{}
}
