package runner

import (
	"time"

	"github.com/brume-edge/brume/host/internal/record"
)

const (
	// Silence is measured at a quarter of idle_after, within these bounds.
	minIdleTick, maxIdleTick = 10 * time.Millisecond, time.Second
	// Wall-clock timers are looked at this often at least, in case the clock is set.
	maxTimerSleep = time.Second
)

// nextTick returns when a timer or a silence needs looking at, or zero.
func (l *loop) nextTick(full bool) (at time.Time) {
	if l.idleTick > 0 && !full {
		if at = l.nextIdle; at.IsZero() {
			return time.Now()
		}
	}
	if due := l.nextWake(full); due != record.EndOfTime {
		now := l.clock.now()
		wait := time.Duration(max(due, now) - now)
		at = earlier(at, time.Now().Add(min(max(wait, time.Millisecond), maxTimerSleep)))
	}
	return at
}

// nextWake leaves timers out while a backlog is full, as they could add to it without
// end. A channel's watermark still goes, since its receiver may be waiting for just that.
func (l *loop) nextWake(full bool) int64 {
	if full {
		return l.engine.NextWatermark()
	}
	return min(l.engine.NextWake(), l.engine.NextWatermark())
}

func (l *loop) tick(full bool) error {
	now, began := l.clock.now(), l.stopwatch()
	if l.nextWake(full) <= now {
		if err := l.engine.Tick(now); err != nil {
			return err
		}
	}
	if l.idleTick > 0 && !full && !time.Now().Before(l.nextIdle) {
		// Time in which the loop was held up is not the inputs' silence.
		heldUp := time.Since(l.nextIdle) > 2*l.idleTick
		l.nextIdle = time.Now().Add(l.idleTick)
		for _, in := range l.readers {
			if in.spec.IdleAfter == 0 {
				continue
			}
			status := in.input.Status()
			listening := status.Connected && !heldUp && len(in.withheld) == 0
			if err := l.engine.Silence(in.index, listening, status.Behind, now); err != nil {
				return err
			}
		}
	}
	return l.stepped(began, nil)
}
