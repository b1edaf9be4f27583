package runner

import (
	"bytes"
	"context"
	"time"

	"github.com/brume-edge/brume/host/internal/format/decode"
	"github.com/brume-edge/brume/host/internal/runtime/engine"
	"github.com/brume-edge/brume/host/internal/state/store"
)

const (
	// Reading pauses when this much waits for a commit. State has the cache's budget.
	maxPendingBytes = 8 << 20
	maxPendingAcks  = 1 << 16
)

// A loop is the engine's goroutine. Between two of its turns, state and positions agree, so a commit can be cut.
type loop struct {
	*Runner
	batches chan *batch
	// reading counts the readers that have not stopped.
	reading  int
	stopping bool
	replay   *replay

	// inFlight is the commit that is being written, if any.
	inFlight *commit
	// waitingBefore is how many bytes waited for a commit when the present step began.
	waitingBefore int64
	// stepTook is how long the last batch took, until serveCalls has seen that.
	stepTook time.Duration
	// staleSince is since when there has been anything to commit, and heldSince anything that must not wait long.
	staleSince, heldSince time.Time
	// nextIdle is when the inputs are next checked for silence, and lastIdle when they last were, by the wall clock.
	nextIdle   time.Time
	lastIdle   int64
	idleTick   time.Duration
	warnedPace time.Time
}

func newLoop(r *Runner) *loop {
	l := &loop{Runner: r, batches: make(chan *batch, (readAhead+1)*len(r.cfg.Inputs))}
	if r.cfg.Replay != nil {
		l.replay = &replay{
			until: r.committer.letters.Last, pick: r.cfg.Replay, decoders: map[decoderKey]*decode.Decoder{},
		}
		return l
	}
	if r.cfg.ReplayFirst != nil {
		l.replay = r.cfg.ReplayFirst.replay()
	}
	l.idleTick = engine.SilenceTick(r.cfg.Pipeline)
	return l
}

// run returns once all that was read is committed and acknowledged.
func (l *loop) run(life context.Context, stop <-chan struct{}) error {
	l.reading, l.Runner.relieve = len(l.readers), func() error { return l.relieve(life) }
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	var armed time.Time
	for {
		l.serveCalls()
		open, full := l.admit()
		if open && !full && l.replay != nil {
			if err := l.replayMore(life); err != nil {
				return err
			}
		}
		// What was read before this point is acknowledged only if no other host has the pipeline by now.
		if err := l.checkLease(); err != nil {
			l.fail(err)
			return err
		}
		done := l.reading == 0 && l.replay == nil
		wake := l.commitIfDue(done)
		if done && l.inFlight == nil {
			return nil
		}
		batches := l.batches
		switch {
		case !open || len(l.committer.done) > 0:
			batches = nil
		case l.replay != nil && !full:
			wake, batches = time.Now(), nil
		case !done:
			wake = earlier(wake, l.nextTick(full))
		}
		// Under load the alarm is nearly always set early enough already.
		if !wake.IsZero() && (armed.IsZero() || wake.Before(armed.Add(-time.Millisecond))) {
			alarm.Reset(time.Until(wake))
			armed = wake
		}

		repairs := l.repairs
		if l.load() >= 1 {
			repairs = nil
		}

		var err error
		l.waitingBefore = l.waiting()
		select {
		case b := <-batches:
			began := l.stopwatch()
			err = l.step(b)
			l.stepTook = l.stopwatch() - began
		case job := <-repairs:
			err = l.repair(life, job)
		case <-l.committer.done:
			l.committed()
		case <-l.committer.room:
		case <-alarm.C:
			if armed = (time.Time{}); open && !done {
				err = l.tick(full)
			}
		case call := <-l.calls:
			call()
		case <-stop:
			l.stopping, l.replay, stop = true, nil, nil
		case <-life.Done():
			return context.Cause(life)
		}
		if err != nil {
			return err
		}
	}
}

// checkLease fails once another host may own the store.
func (r *Runner) checkLease() error {
	if leased, ok := r.cfg.Store.(store.Leased); ok {
		return leased.Held()
	}
	return nil
}

// earlier returns the earlier of two times, where zero is never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func (l *loop) step(b *batch) error {
	in := b.reader
	if b.ahead != nil {
		l.engine.LookAhead(in.index, b.ahead)
		b.ahead = nil
	}
	if b.ended && l.engine.Holds(in.index) {
		// The engine releases its held records a part in each turn, so that commits come in between. Queueing the
		// batch again cannot block, since the channel has room for every reader's batches.
		l.batches <- b
		l.pending.stale = true
		return l.stepped(l.stopwatch(), l.engine.Release(in.index, l.clock.now()))
	}
	if b.last {
		l.pending.finished(in.index, b.delivery)
		if l.reading--; b.failure != nil {
			l.halt(b.failure)
		}
		if in.ended = b.ended; !b.ended {
			return nil
		}
		return l.stepped(l.stopwatch(), l.engine.End(in.index, in.traits.Channel || l.cfg.Final, l.clock.now()))
	}
	in.underway.Add(-1)
	d, p := b.delivery, &l.pending
	if d.Partitions != nil {
		l.engine.SetPartitions(in.index, d.Partitions)
	}
	var err error
	if in.traits.Channel {
		err = l.engine.Receive(in.index, d.Carried, l.clock.now())
	} else {
		err = l.engine.Step(in.index, &b.records, l.clock.now())
	}
	if err != nil {
		return err
	}
	if p.stale = p.stale || len(d.Messages) > 0 || d.Ack != nil; d.Position != nil {
		// A position with no messages is where the input starts. It is stored at once, so a crash cannot move it.
		p.positions[in.index], p.stale = bytes.Clone(d.Position), true
		if !in.traits.Replayable || d.Partitions != nil && len(d.Messages) == 0 {
			p.mustWrite, p.awaited = true, true
		}
	}
	if p.mustWrite = p.mustWrite || d.MustWrite; d.ReceiptPages != nil {
		p.receipts[in.index] = d.ReceiptPages
	}
	p.addSequences(in.spec.Name, b.sequences, !in.traits.Replayable)
	p.bulk = in.traits.Replayable && len(d.Messages) >= bulkSize
	switch messages := len(d.Messages) + len(d.Carried); {
	case d.Ack == nil:
	case in.traits.Replayable:
		p.laterAcks = append(p.laterAcks, d.Ack)
	case messages == 0: // It is a step of the input's own protocol.
		p.acks, p.awaited = append(p.acks, d.Ack), true
	default:
		p.acks = append(p.acks, in.window.received(messages, time.Now(), d.Ack))
	}
	if d.Release != nil {
		d.Release()
	}
	in.withheld = append(in.withheld, b)
	if fields := l.engine.Fields(in.index); len(fields) != b.records.Width {
		in.fields.Store(&fields)
	}
	return l.stepped(b.read, nil)
}

// stepped passes a step's results to the outputs, unless it failed. read is the stopwatch's time when it began.
func (l *loop) stepped(read time.Duration, err error) error {
	if err != nil {
		return err
	}
	for _, d := range l.drains {
		if d.queue.Eager {
			d.queue.Seal()
		}
		if l.cfg.Measure {
			d.latency.added(d.queue.Last(), read)
		}
	}
	return nil
}

// awaitCommit waits for the commit that was on its way when the loop failed.
func (l *loop) awaitCommit(life context.Context) {
	if l.inFlight != nil {
		select {
		case <-l.committer.done:
			l.committed()
		case <-life.Done():
		}
	}
}

func (l *loop) committed() {
	l.engine.Committed()
	for _, ack := range l.inFlight.acks {
		ack()
	}
	l.inFlight = nil
}
