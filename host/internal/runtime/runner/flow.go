package runner

import "time"

// load says how full the next commit is: 1 is as much as may wait.
func (l *loop) load() float64 {
	p := &l.pending
	return max(float64(p.bytes)/maxPendingBytes, float64(len(p.acks)+len(p.laterAcks))/maxPendingAcks,
		float64(l.engine.Uncommitted())/float64(l.cfg.Pipeline.State.Cache))
}

// admit returns the withheld batches to the readers that may read on. It reports whether the
// engine may take a batch, and whether a backlog is full. When stopping, it takes the few that are left.
func (l *loop) admit() (open, full bool) {
	for _, d := range l.drains {
		d.alarm.full = d.checkBacklog()
		full = full || d.alarm.full
	}
	for _, in := range l.readers {
		if len(in.withheld) > 0 && !l.blocked(in) && !l.leads(in) && !l.yields(in) {
			for _, b := range in.withheld {
				in.free <- b
			}
			in.withheld = in.withheld[:0]
		}
	}
	return l.load() < 1 && !l.paused || l.stopping, full
}

// blocked reports whether a full backlog stops an input. It stops them all, except
// that a channel involves only what flows through it: otherwise two micro-workflows
// that feed each other could each wait for the other.
func (l *loop) blocked(in *reader) bool {
	for i, d := range l.drains {
		channel := in.traits.Channel || l.cfg.Pipeline.Outputs[i].Component.IsChannel()
		if d.alarm.full && (!channel || l.engine.Reaches(in.index, i)) {
			return true
		}
	}
	return false
}

// leads reports whether an input must wait for a slower one.
func (l *loop) leads(in *reader) bool {
	slower := l.engine.WaitsFor(in.index)
	if slower >= 0 && !l.readers[slower].traits.Finite && time.Since(l.warnedPace) >= remindEvery {
		l.warnedPace = time.Now()
		in.retrier.log.Warn("paused at max_lead until input " + l.readers[slower].spec.Name +
			" catches up or falls silent")
	}
	return slower >= 0
}
