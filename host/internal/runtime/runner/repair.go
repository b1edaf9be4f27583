package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/brume-edge/brume/host/internal/format/decode"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// This file replays and discards dead letters while the pipeline runs. A letter leaves the store in the commit that
// holds what came of it, so a crash leaves either the letter or its results.

const (
	// repairTurn is about how long a repair keeps the engine from the inputs' batches.
	repairTurn = 10 * time.Millisecond
	// decodeWait bounds a replayed letter's wait for a schema registry.
	decodeWait = 2 * time.Second
)

// A Repair is what to do with dead letters.
type Repair int

const (
	// Replay gives each to its node again.
	Replay Repair = iota
	// Discard removes them.
	Discard
)

// Repaired counts the outcomes of a repair.
type Repaired struct {
	// Done counts the letters that have left the store, and FailedAgain the new ones that their replay has made.
	Done, FailedAgain int64
	// Left counts those that cannot be replayed: they are partial, or their node is not in the pipeline.
	Left int64
}

// Plus returns the sum.
func (r Repaired) Plus(other Repaired) Repaired {
	return Repaired{r.Done + other.Done, r.FailedAgain + other.FailedAgain, r.Left + other.Left}
}

// A CannotReplay says why no letter can be replayed just now. The pipeline runs on.
type CannotReplay struct{ error }

func (e CannotReplay) Unwrap() error { return e.error }

// A repairJob is one turn of a repair. The loop fills in the rest, and then closes done.
type repairJob struct {
	how Repair
	// numbers has the letters that are still to do.
	numbers []uint64
	counts  Repaired
	err     error
	done    chan struct{}
}

// Repair replays or discards the letters with some numbers, and returns once that is stored. It skips those that have
// gone meanwhile. After an error, it counts what is known to be stored.
func (r *Runner) Repair(ctx context.Context, how Repair, numbers []uint64) (sum Repaired, _ error) {
	for len(numbers) > 0 {
		job := &repairJob{how: how, numbers: numbers, done: make(chan struct{})}
		select {
		case r.repairs <- job:
			<-job.done
		case <-r.loopDone:
			return sum, ErrStopped
		case <-ctx.Done():
			return sum, ctx.Err()
		}
		if err := r.Commit(ctx); err != nil {
			return sum, err
		}
		if sum, numbers = sum.Plus(job.counts), job.numbers; job.err != nil {
			return sum, job.err
		}
	}
	return sum, nil
}

// repair takes one turn. Its error is one that ends the pipeline.
func (l *loop) repair(life context.Context, job *repairJob) error {
	defer close(job.done)
	if job.err = l.mayRepair(job.how); job.err != nil {
		return nil
	}
	l.engine.SetReplaying(true)
	defer l.engine.SetReplaying(false)
	scratch := &replay{decoders: map[decoderKey]*decode.Decoder{}}
	for began := time.Now(); len(job.numbers) > 0 && time.Since(began) < repairTurn; job.numbers = job.numbers[1:] {
		number := job.numbers[0]
		letter, err := l.storedLetter(number)
		switch {
		case err != nil:
			job.err = err
			return nil
		case letter == nil:
			continue
		case job.how == Replay:
			before := len(l.pending.letters)
			ctx, cancel := context.WithTimeout(life, decodeWait)
			fed, err := l.feed(ctx, scratch, letter)
			if cancel(); errors.As(err, new(CannotReplay)) {
				job.err = CannotReplay{fmt.Errorf("dead letter %d: %w", number, err)}
				return nil
			} else if err != nil {
				return err
			} else if !fed {
				job.counts.Left++
				continue
			}
			job.counts.FailedAgain += int64(len(l.pending.letters) - before)
		}
		l.pending.removeLetter(number)
		job.counts.Done++
	}
	return nil
}

func (l *loop) mayRepair(how Repair) error {
	full := slices.IndexFunc(l.drains, func(d *drain) bool { return d.alarm.full })
	switch {
	case l.stopping:
		return ErrStopped
	case how == Discard:
		return nil
	case l.paused:
		return ErrPaused
	case full >= 0:
		return CannotReplay{
			fmt.Errorf("the backlog of %s is full; replay once it has room", l.drains[full].queue.Output),
		}
	}
	return nil
}

// ErrPaused refuses a replay.
var ErrPaused = CannotReplay{errors.New("the pipeline is paused; resume it first")}

// storedLetter is nil for a letter that has gone, or that a commit is about to remove.
func (l *loop) storedLetter(number uint64) (*store.DeadLetter, error) {
	if slices.Contains(l.pending.replayed, number) ||
		l.inFlight != nil && slices.Contains(l.inFlight.replayed, number) {
		return nil, nil
	}
	key := store.DeadLetterKey(number)
	value, err := l.cfg.Store.Get(key)
	if value == nil {
		return nil, err
	}
	_, letter, err := store.ParseDeadLetter(key, value)
	return letter, err
}

func (p *pending) removeLetter(number uint64) {
	p.replayed, p.mustWrite = append(p.replayed, number), true
}
