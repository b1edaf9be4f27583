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
func (l *loop) nextTick() (at time.Time) {
	if l.idleTick > 0 {
		if at = l.nextIdle; at.IsZero() {
			return time.Now()
		}
	}
	if due := l.engine.NextWake(); due != record.EndOfTime {
		now := l.clock.now()
		wait := time.Duration(max(due, now) - now)
		at = earlier(at, time.Now().Add(min(max(wait, time.Millisecond), maxTimerSleep)))
	}
	return at
}

func (l *loop) tick() error {
	now := l.clock.now()
	if l.engine.NextWake() <= now {
		if err := l.engine.Tick(now); err != nil {
			return err
		}
	}
	if l.idleTick > 0 && !time.Now().Before(l.nextIdle) {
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
	return l.stepped(nil)
}
