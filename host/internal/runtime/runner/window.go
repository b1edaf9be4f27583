package runner

import "time"

const (
	// quietAfter is the silence after which a sender is taken to be waiting for its acknowledgements.
	quietAfter = 100 * time.Millisecond
	// maxWindow is the number of messages that are always worth a commit.
	maxWindow = 512
	// A window's size is trusted for between these times, and the longer the more often it has been found the same.
	leastTrust, mostTrust = time.Second, time.Minute
)

// A window learns how many messages a sender sends ahead of their acknowledgements. Few protocols say that:
// an MQTT broker may stop at 20 or at thousands, and an HTTP client stops at one. So acknowledgements are held until
// the sender falls quiet, and for a while after that the same number of messages is committed at once.
type window struct {
	unacked int
	heard   time.Time
	// size is 0 while it is not known.
	size    int
	trust   time.Duration
	expires time.Time
	// uncut says that some messages are in no commit yet, and full that the sender has had to stop since the first.
	uncut, full bool
}

// received counts some messages, and returns an ack that counts them off.
func (w *window) received(messages int, now time.Time, ack func()) func() {
	if w.unacked, w.heard, w.uncut = w.unacked+messages, now, true; w.unacked > w.size {
		w.size = 0
	}
	w.full = w.full || w.unacked >= maxWindow || w.unacked == w.size && now.Before(w.expires)
	return func() {
		if w.unacked -= messages; w.unacked == 0 {
			w.uncut, w.full = false, false
		}
		ack()
	}
}

// due returns when the sender needs a commit, or zero.
func (w *window) due(now time.Time) time.Time {
	switch {
	case !w.uncut:
		return time.Time{}
	case w.full:
		return now
	}
	return w.heard.Add(quietAfter)
}

// committing is called when a commit takes all that has been received.
func (w *window) committing(now time.Time) {
	if w.uncut && !w.full && now.Sub(w.heard) >= quietAfter {
		if w.trust = min(2*w.trust, mostTrust); w.unacked != w.size {
			w.trust = leastTrust
		}
		w.size, w.expires = w.unacked, now.Add(w.trust)
	}
	w.uncut, w.full = false, false
}
