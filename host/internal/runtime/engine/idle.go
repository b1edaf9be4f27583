package engine

import (
	"slices"
	"time"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/core/record"
)

// Tick fires the wall-clock timers that are due.
func (e *Engine) Tick(now int64) error { return e.run(&step{now: now}) }

// uptime is the stretch of the wall clock in which an input would have got whatever a device sent.
type uptime struct {
	since, until int64
	// current says that it was connected and caught up when it was last asked.
	current bool
}

// SilenceTick returns how often Silence is to be called: at a quarter of the shortest idle_after, within bounds.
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

// Silence applies an input's idle_after. It counts only while the input is connected,
// and in the partitions that are not behind.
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

// outageGaps is how many times key_idle_after a channel's sender may say nothing before that counts as an outage.
// One whose own input is quiet sends a watermark once in that time.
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
		// The broker says nothing of the link beyond it, so only news from every sender shows that they are there.
		for _, p := range in.clock.partitions {
			heard = min(heard, p.heard)
		}
		if between(l.until, heard) > outageGaps*int64(in.spec.KeyIdleAfter) {
			l.since = heard
		}
	}
	l.until = max(l.until, heard)
}

// advanceIdle moves the watermark of an input that is all idle: on from its latest time
// as the wall clock runs, and along with the inputs that it would otherwise hold back.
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

// idle reports whether every partition is.
func (c *inputClock) idle() bool {
	for _, p := range c.partitions {
		if !p.idle {
			return false
		}
	}
	return len(c.partitions) > 0
}
