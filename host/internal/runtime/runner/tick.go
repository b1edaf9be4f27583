package runner

import (
	"slices"
	"time"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/core/record"
)

// Wall-clock timers are looked at this often at least, in case the clock is set.
const maxTimerSleep = time.Second

// nextTick returns when a timer or a silence needs looking at, or zero.
func (l *loop) nextTick(full bool) (at time.Time) {
	if l.idleTick > 0 && !full && slices.ContainsFunc(l.readers, l.awaited) {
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

func (l *loop) awaited(in *reader) bool { return l.engine.Awaited(in.index) }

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
		// If the loop was held up or the clock has jumped, the gap does not count as the inputs' silence.
		heldUp := now-l.lastIdle > int64(3*l.idleTick)
		l.nextIdle, l.lastIdle = time.Now().Add(l.idleTick), now
		for _, in := range l.readers {
			if !l.awaited(in) {
				continue
			}
			status := in.input.Status()
			// Silence must not take the watermark past a file's unread rows, or past records that are stamped
			// with their time of arrival and still wait for the loop.
			onArrival := in.spec.Time == "" && in.spec.Watermark == pipeline.InputWatermark && !in.traits.Channel
			if in.spec.Component.ReadsFiles() && !in.ended || onArrival && in.underway.Load() > 0 {
				status.Behind = append(slices.Clip(status.Behind), "")
			}
			listening := (status.Connected || in.traits.Sampled) && !heldUp && len(in.withheld) == 0
			if err := l.engine.Silence(in.index, listening, status.Behind, now); err != nil {
				return err
			}
		}
	}
	return l.stepped(began, nil)
}
