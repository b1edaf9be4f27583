package engine

import (
	"slices"

	"github.com/brume-edge/brume/host/internal/abi"
	"github.com/brume-edge/brume/host/internal/record"
)

// Tick fires the wall-clock timers that are due.
func (e *Engine) Tick(now int64) error { return e.run(&step{now: now}) }

// Silence applies an input's idle_after. It counts only while the input is connected,
// and in the partitions that are not behind, so call it several times in that period.
func (e *Engine) Silence(input int, connected bool, behind []string, now int64) error {
	in := e.inputs[input]
	c := &in.clock
	if len(c.partitions) == 0 {
		c.partition("")
	}
	for name, p := range c.partitions {
		if p.heard == record.NoTime || !connected || slices.Contains(behind, name) {
			p.heard = now
		}
		p.idle = now-p.heard >= int64(in.spec.IdleAfter)
	}
	if in.caughtUp == 0 || !connected || len(behind) > 0 {
		in.caughtUp = now
	}
	s := &step{input: in, now: now}
	if in.keys != nil {
		if err := e.idleKeys(s); err != nil {
			return err
		}
	} else if c.settle(); c.idle() {
		in.drift(now)
	}
	return e.run(s)
}

// drift moves the watermark of an input that is all idle: on from its latest time
// as the wall clock runs, and along with the inputs that it would otherwise hold back.
func (in *input) drift(now int64) {
	latest, heard := record.NoTime, record.NoTime
	for _, p := range in.clock.partitions {
		latest, heard = max(latest, p.latest), max(heard, p.heard)
	}
	in.clock.raise(add(add(latest, now-heard), -in.clock.delay))

	least := record.EndOfTime
	for _, peer := range in.pace.peers {
		if !peer.finished && !peer.clock.idle() {
			least = min(least, peer.watermark())
		}
	}
	if least != record.EndOfTime {
		in.clock.raise(least)
	}
}

// idleKeys moves on the watermarks of the silent keys that something waits for, and puts them in the timeline.
func (e *Engine) idleKeys(s *step) error {
	in := s.input
	drift := func(waiting []*entry) error {
		for _, w := range waiting {
			own, err := in.keys.get(w.key)
			if err != nil {
				return err
			}
			c := keyClockOf(own)
			silence := s.now - max(c.heard, in.caughtUp)
			watermark := add(add(c.latest, silence), -in.clock.delay)
			if silence >= int64(in.spec.IdleAfter) && watermark > c.watermark && min(w.earliest(abi.EventClock), w.expiry()) <= watermark {
				c.watermark = watermark
				in.setKeyClock(own, c)
				s.timeline = append(s.timeline, record.Record{Key: own.key, Seq: lastSeq, Watermark: watermark})
			}
		}
		return nil
	}
	for _, a := range e.actors {
		for _, clock := range []abi.Clock{abi.EventClock, expiryClock} {
			if slices.Contains(a.upstream, in) {
				if err := a.eachDue(clock, record.EndOfTime-1, drift); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// idle reports whether every partition is.
func (c *inputClock) idle() bool {
	for _, p := range c.partitions {
		if !p.idle {
			return false
		}
	}
	return len(c.partitions) > 0
}
