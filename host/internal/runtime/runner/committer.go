package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/state/outbox"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// trimAfter is how long delivered records wait for a commit to take them out of the
// outbox before they get one of their own. A crash in that time sends them again.
const trimAfter = time.Second

// A commit is what the loop hands over to be stored at once.
type commit struct {
	changes  []store.Change
	letters  [][]byte
	replayed []uint64
	acks     []func()
	// part says that it has only a part of a step's changes, and releases nothing.
	part bool
}

// A committer is the only writer of the store. Each of its writes also trims the outbox.
type committer struct {
	runner  *Runner
	letters *letterStore
	// inDoubt is the error of a failed commit with dead letters, which may have been stored all the
	// same. Until its retry succeeds, no other dead letters may take their numbers.
	inDoubt error
	retrier retrier

	// commits gets one commit at a time, and done reports that it is stored.
	commits chan *commit
	done    chan struct{}
	// delivered says that there is something to trim, and room that the loop should look at the outputs again.
	delivered, room chan struct{}
	// flushes ask for a trim now, and are closed when it is stored.
	flushes chan chan struct{}

	wrote  atomic.Pointer[time.Time]
	writes atomic.Int64
}

func newCommitter(r *Runner) (*committer, error) {
	letters, err := openLetterStore(&r.cfg)
	return &committer{
		runner: r, letters: letters,
		retrier: retrier{log: r.cfg.Log, what: "cannot commit, so nothing is acknowledged or sent"},
		commits: make(chan *commit, 1), done: make(chan struct{}, 1),
		delivered: make(chan struct{}, 1), room: make(chan struct{}, 1), flushes: make(chan chan struct{}),
	}, err
}

// after returns when an interval will have passed since the last write, and now at the earliest.
func (c *committer) after(interval time.Duration, now time.Time) time.Time {
	if wrote := c.wrote.Load(); wrote != nil && wrote.Add(interval).After(now) {
		return wrote.Add(interval)
	}
	return now
}

func (c *committer) run(ctx context.Context) {
	trim := time.NewTimer(0)
	trim.Stop() // Run has just made a trim.
	defer trim.Stop()
	var due time.Time // of the next trim, if one is needed
	for ctx.Err() == nil {
		select {
		case next := <-c.commits:
			if c.persist(ctx, next) {
				c.done <- struct{}{}
			}
		case flushed := <-c.flushes:
			if c.persist(ctx, nil) {
				close(flushed)
			}
		case <-c.delivered:
			at := time.Now()
			if !slices.ContainsFunc(c.runner.drains, (*drain).wantsRoom) {
				at = at.Add(trimAfter)
			}
			if due.IsZero() || at.Before(due) {
				due = at
				trim.Reset(time.Until(due))
			}
		case <-trim.C:
			// A commit that is waiting out commit_interval goes first, and trims as well.
			interval := c.runner.cfg.Pipeline.State.CommitInterval
			if wait := time.Until(c.after(interval+min(interval, trimAfter), time.Now())); wait > 0 {
				trim.Reset(wait)
			} else {
				due = time.Time{}
				c.persist(ctx, nil)
			}
		case <-ctx.Done():
		}
	}
}

// persist writes until it succeeds, which it reports. A full disk is waited out.
func (c *committer) persist(ctx context.Context, next *commit) bool {
	for {
		err := c.write(next)
		if err == nil {
			c.retrier.succeeded()
			return true
		}
		if stream.IsFatal(err) || errors.As(err, new(*store.DamageError)) || errors.Is(err, store.ErrFailed) ||
			errors.Is(err, wire.ErrMalformed) ||
			c.runner.checkLease() != nil {
			c.runner.fail(err)
			return false
		}
		select {
		case <-c.retrier.failed(err):
		case <-ctx.Done():
			return false
		}
		if next != nil {
			_ = c.write(nil) // A trim alone may fit, and make room. If not, the next try says so.
		}
	}
}

// flush returns once the outputs' progress is stored.
func (c *committer) flush(ctx context.Context) error {
	flushed := make(chan struct{})
	select {
	case c.flushes <- flushed:
	case <-ctx.Done():
	}
	select {
	case <-flushed:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// flushNow is flush for when run is not running. It tries once.
func (c *committer) flushNow() error {
	if err := c.write(nil); err != nil {
		return fmt.Errorf("cannot note what was delivered, so it may be sent again: %w", err)
	}
	return nil
}

// write makes one transaction of the outboxes' trims and of next, if that isn't nil.
func (c *committer) write(next *commit) error {
	if next != nil && next.part {
		return c.store(next.changes)
	}
	var all commit
	if next != nil {
		all = commit{changes: slices.Clip(next.changes), letters: slices.Clip(next.letters), replayed: next.replayed}
	}
	drains := c.runner.drains
	trims := make([]outbox.Trim, len(drains))
	for i, d := range drains {
		var err error
		if trims[i], err = d.queue.Trim(); err != nil {
			return err
		}
		all.changes, all.letters = append(all.changes, trims[i].Changes...), append(all.letters, trims[i].Refused...)
	}
	if next == nil && len(all.letters) > 0 && c.inDoubt != nil {
		return c.inDoubt
	}
	changes := all.changes
	letters, err := c.letters.update(all.replayed, all.letters)
	if letters != nil {
		changes = append(changes, letters.Changes...)
	}
	for i := 0; i < len(drains) && next != nil && err == nil; i++ {
		changes, err = drains[i].join(&trims[i], changes)
	}
	if err == nil && len(changes) > 0 {
		err = c.store(changes)
	}
	if next != nil && len(next.letters)+len(next.replayed) > 0 {
		c.inDoubt = err
	}
	if err != nil {
		return err
	}
	for i, d := range drains {
		if next != nil {
			d.committed()
		}
		d.trimmed(trims[i])
	}
	if letters != nil {
		c.letters.committed(letters)
	}
	return nil
}

func (c *committer) store(changes []store.Change) error {
	err := c.runner.cfg.Store.Commit(changes)
	if err == nil {
		c.wrote.Store(new(time.Now()))
		c.writes.Add(1)
	}
	return err
}
