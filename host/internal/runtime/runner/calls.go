package runner

import "time"

const (
	// After a step of slowStep or more, a caller has 1/callShare of that step's time to make its next call.
	slowStep  = 100 * time.Millisecond
	callShare = 100
)

// serveCalls runs the calls that wait, ahead of the batches. On an overloaded pipeline each batch takes seconds, so a
// pause must not queue behind a look at the status, nor each part of a rescale behind another batch.
func (l *loop) serveCalls() {
	took := l.stepTook
	l.stepTook = 0
	select {
	case call := <-l.calls:
		call()
	default:
		return
	}
	if took < slowStep {
		return
	}
	for limit := time.After(took / callShare); ; {
		select {
		case call := <-l.calls:
			call()
		case <-limit:
			return
		}
	}
}
