package engine

import (
	"slices"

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
		if err := in.idleKeys(s); err != nil {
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

// idle reports whether every partition is.
func (c *inputClock) idle() bool {
	for _, p := range c.partitions {
		if !p.idle {
			return false
		}
	}
	return len(c.partitions) > 0
}
