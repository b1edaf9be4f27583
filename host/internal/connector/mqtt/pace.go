package mqtt

import "time"

// catchUp is how far a pace makes up for a late timer, and so how long a burst it allows.
const catchUp = 5 * time.Millisecond

// A pace spaces messages evenly. The zero value sets no limit.
type pace struct {
	gap  time.Duration
	next time.Time
}

// wait returns how long the next message must wait.
func (p *pace) wait() time.Duration {
	if p.gap == 0 {
		return 0
	}
	return max(0, time.Until(p.next))
}

// sent counts a message.
func (p *pace) sent() {
	if p.gap == 0 {
		return
	}
	if earliest := time.Now().Add(-catchUp); p.next.Before(earliest) {
		p.next = earliest
	}
	p.next = p.next.Add(p.gap)
}
