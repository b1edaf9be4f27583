package runner

import (
	"time"

	"github.com/brume-edge/brume/host/internal/base/chans"
)

// An input that is catching up yields to an output that is only a moment behind. Its results are then delivered from
// memory, and never sorted into the store's tables and read back. It does not wait for an output that is slow or down.
const (
	// An output is a moment behind if it delivers 1/yieldShare of its backlog within yieldFor.
	yieldShare = 8
	yieldFor   = 50 * time.Millisecond
)

// A stride is when an output was last seen to deliver a share of its backlog, and how far it had got then.
type stride struct {
	through uint64
	at      time.Time
	// over wakes the loop yieldFor after that.
	over *time.Timer
}

// yields reports whether an input should wait for an output. It has withheld batches.
func (l *loop) yields(in *reader) bool {
	if !in.traits.Replayable || len(in.withheld[len(in.withheld)-1].delivery.Messages) < bulkSize ||
		l.cfg.OnFlash || l.cfg.Pipeline.State.HasCommitInterval { // With few commits the output would stand idle.
		return false
	}
	for _, d := range l.drains {
		if d.wantsRoom() && d.strides() {
			l.pending.bulk = false // No more is coming for now, so the next commit need not wait.
			return true
		}
	}
	return false
}

func (d *drain) strides() bool {
	s, backlog := &d.alarm.stride, d.queue.Backlog()
	if backlog.Through > s.through+uint64(backlog.Records/yieldShare) {
		if s.through, s.at = backlog.Through, time.Now(); s.over == nil {
			s.over = time.AfterFunc(yieldFor, func() { chans.Nudge(d.runner.committer.room) })
		}
		s.over.Reset(yieldFor)
	}
	return time.Since(s.at) < yieldFor
}
