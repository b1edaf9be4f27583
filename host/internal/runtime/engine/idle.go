package engine

import (
	"slices"
	"time"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/core/record"
)

// Tick fires the wall-clock timers that are due.
func (e *Engine) Tick(now int64) error { return e.run(&step{now: now}) }

// uptime is the span of wall-clock time in which an input would have received anything that a device sent.
type uptime struct {
	since, until int64
	// current is set if the input was connected and caught up at the last call of Silence.
	current bool
}

// SilenceTick returns how often to call Silence: a quarter of the shortest idle_after, within bounds.
func SilenceTick(p *pipeline.Pipeline) time.Duration {
	const least, most = 10 * time.Millisecond, time.Second
	tick := most
	for _, in := range p.Inputs {
		for _, after := range []time.Duration{in.IdleAfter, in.KeyIdleAfter} {
			if after > 0 {
				tick = min(tick, max(after/4, least))
			}
		}
	}
	return tick
}

// Silence applies an input's idle_after. Silence counts only while the input is connected, and not in the partitions
// that are behind, which have messages left to read.
func (e *Engine) Silence(input int, connected bool, behind []string, now int64) error {
	in := e.inputs[input]
	in.updateUptime(connected, len(behind) == 0, now)
	s := &step{input: in, now: now, measuresSilence: true}
	if in.spec.IdleAfter == 0 {
		return e.run(s)
	}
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
	if in.keys != nil {
		if err := in.idleKeys(s); err != nil {
			return err
		}
	} else if c.followSlowest(); c.idle() {
		in.advanceIdle(now)
	}
	return e.run(s)
}

// A channel's sender that says nothing for outageGaps times key_idle_after is taken to be cut off. One whose own input
// is idle still sends a watermark in each key_idle_after.
const outageGaps = 3

func (in *input) updateUptime(connected, caughtUp bool, now int64) {
	l := &in.uptime
	if l.since == 0 || !connected {
		l.since, l.until = now, now
	}
	if l.current = connected && caughtUp; !l.current {
		return
	}
	heard := now
	if in.spec.Component.IsChannel() && in.spec.IdleAfter == 0 {
		// Being connected to the broker does not show that the senders are. Only a message from each one does.
		for _, p := range in.clock.partitions {
			heard = min(heard, p.heard)
		}
		if between(l.until, heard) > outageGaps*int64(in.spec.KeyIdleAfter) {
			l.since = heard
		}
	}
	l.until = max(l.until, heard)
}

// advanceIdle advances the watermark of an idle input by the length of its silence. It also keeps it level with the
// active inputs that it merges with, which it would otherwise hold back.
func (in *input) advanceIdle(now int64) {
	latest, heard := record.NoTime, record.NoTime
	for _, p := range in.clock.partitions {
		latest, heard = max(latest, p.latest), max(heard, p.heard)
	}
	in.clock.raise(add(add(latest, now-heard), -in.clock.delay))

	least := record.EndOfTime
	for _, peer := range in.alignment.peers {
		if !peer.finished && !peer.clock.idle() {
			least = min(least, peer.watermark())
		}
	}
	if least != record.EndOfTime {
		in.clock.raise(least)
	}
}

// idle reports whether every partition is idle.
func (c *inputClock) idle() bool {
	for _, p := range c.partitions {
		if !p.idle {
			return false
		}
	}
	return len(c.partitions) > 0
}
