package runner

import (
	"time"

	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/state/outbox"
)

// trimAbove is the size of backlog at which delivered records are trimmed without delay.
const trimAbove = 4 << 20

// A backlogAlarm remembers whether a backlog was full when last checked, and the last warning.
type backlogAlarm struct {
	full   bool
	level  int
	warned time.Time
	stride stride
}

// The shares of max_backlog, in percent, at which the log warns.
var warnAt = []int64{50, 80, 100}

// checkBacklog warns of a growing backlog, and reports whether the pipeline must wait for it.
func (d *drain) checkBacklog() (full bool) {
	q := d.queue
	backlog := q.Backlog()
	level := 0
	for level < len(warnAt) && backlog.Bytes >= q.Limit/100*warnAt[level] {
		level++
	}
	full = !q.DropOldest && backlog.Bytes >= q.Limit
	// An output that works and is merely slower than a file is nothing to warn of.
	stuck := d.retrier.lastError() != "" || !d.connected.Load() || !d.runner.finite()
	if level > 0 && stuck && (level > d.alarm.level || time.Since(d.alarm.warned) >= remindEvery) {
		d.alarm.level, d.alarm.warned = level, time.Now()
		message := "the backlog is growing; at max_backlog the pipeline pauses"
		switch {
		case q.DropOldest:
			message = "the backlog is growing; at max_backlog its oldest records are dropped"
		case full:
			message = "the backlog has reached max_backlog; the pipeline is paused until this output takes records"
		}
		d.retrier.log.Warn(message, "records", backlog.Records, "bytes", backlog.Bytes, "max_backlog", q.Limit)
	}
	return full
}

// wantsRoom reports whether the queue is large enough that a trim should not wait.
func (d *drain) wantsRoom() bool {
	return d.queue.Backlog().Bytes >= min(d.queue.Limit/2, trimAbove)
}

func (d *drain) trimmed(t outbox.Trim) {
	c := d.runner.committer
	if d.queue.Trimmed(t); len(t.Changes) > 0 {
		chans.Nudge(c.room)
	}
	if t.More || d.queue.Overdue() {
		chans.Nudge(c.delivered)
	}
	if t.Dropped > 0 && time.Since(d.warnedDrop) >= remindEvery {
		d.warnedDrop = time.Now()
		d.retrier.log.Warn("dropping the oldest records to stay within max_backlog",
			"so_far", d.queue.Backlog().Dropped)
	}
}
