package app

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/brume-edge/brume/host/internal/app/admin"
	"github.com/brume-edge/brume/host/internal/runtime/runner"
	"github.com/brume-edge/brume/host/internal/state/store"
)

const (
	// letterStride bounds the letters that one scan looks at, so that it never holds up a commit for long.
	letterStride = 2048
	// A page of letters ends at about pageBytes, or after pageTime.
	pageBytes = 2 << 20
	pageTime  = time.Second
)

// A LetterStore is a store with dead letters, and the runner that writes to it.
type LetterStore struct {
	Store  store.Reader
	Runner *runner.Runner
	// Users know the store's letters 1, 2, 3... by the numbers First, First+Step, First+2*Step...
	First, Step uint64
}

// number returns the users' number for one of the store's own.
func (s LetterStore) number(own uint64) uint64 { return s.First + (own-1)*s.Step }

// ownUpTo returns the store's highest number that users know by at most that number, or 0.
func (s LetterStore) ownUpTo(number uint64) uint64 {
	if number < s.First {
		return 0
	}
	return (number-s.First)/s.Step + 1
}

// A LetterQuery asks for a page of dead letters.
type LetterQuery struct {
	admin.Filter
	// Cursor is the Next of the page before, or 0.
	Cursor      uint64
	NewestFirst bool
	Limit       int
}

// compare orders numbers as the query lists them.
func (q LetterQuery) compare(a, b uint64) int {
	if q.NewestFirst {
		return cmp.Compare(b, a)
	}
	return cmp.Compare(a, b)
}

// A Letter is a dead letter with its number.
type Letter struct {
	Number uint64
	*store.DeadLetter
}

// A LetterPage may be short, or empty, though another follows. Next is 0 on the last.
type LetterPage struct {
	Letters []Letter
	Next    uint64
}

// scan looks at up to letterStride letters, and takes about room bytes of them at most.
func (s LetterStore) scan(q LetterQuery, room int) (page LetterPage, _ error) {
	after, through := q.Span()
	if q.NewestFirst && q.Cursor > 0 {
		through = min(through, q.Cursor-1)
	} else {
		after = max(after, q.Cursor)
	}
	if after, through = s.ownUpTo(after), s.ownUpTo(min(through, math.MaxInt64)); after >= through {
		return page, nil
	}
	r := store.Range{From: store.DeadLetterKey(after + 1), To: store.DeadLetterKey(through + 1), Reverse: q.NewestFirst}
	var seen int
	var malformed error
	err := s.Store.Scan(r, func(key, value []byte) bool {
		own, letter, err := store.ParseDeadLetter(key, value)
		if malformed = err; err != nil {
			return false
		}
		if q.Picks(s.number(own), letter) {
			_, letter, _ = store.ParseDeadLetter(key, bytes.Clone(value)) // The value is valid only during the visit.
			page.Letters, room = append(page.Letters, Letter{s.number(own), letter}), room-len(value)
		}
		if seen++; seen == letterStride || len(page.Letters) == q.Limit || room <= 0 {
			page.Next = s.number(own)
		}
		return page.Next == 0
	})
	return page, cmp.Or(err, malformed)
}

// scanAll merges one scan of each store, as far as all of them have got.
func scanAll(stores []LetterStore, q LetterQuery) (all LetterPage, _ error) {
	for _, s := range stores {
		page, err := s.scan(q, pageBytes/len(stores))
		if err != nil {
			return all, err
		}
		if all.Letters = append(all.Letters, page.Letters...); page.Next != 0 &&
			(all.Next == 0 || q.compare(page.Next, all.Next) < 0) {
			all.Next = page.Next
		}
	}
	all.Letters = slices.DeleteFunc(all.Letters, func(l Letter) bool {
		return all.Next != 0 && q.compare(l.Number, all.Next) > 0
	})
	slices.SortFunc(all.Letters, func(a, b Letter) int { return q.compare(a.Number, b.Number) })
	if len(all.Letters) > q.Limit {
		all.Letters, all.Next = all.Letters[:q.Limit], all.Letters[q.Limit-1].Number
	}
	return all, nil
}

// Letters returns a page of the committed dead letters that are on this host.
func (l *Live) Letters(q LetterQuery) (all LetterPage, _ error) {
	stores, err := l.letterStores(q.Filter)
	if err != nil {
		return all, err
	}
	for began, size := time.Now(), 0; ; {
		page, err := scanAll(stores, q)
		for _, letter := range page.Letters {
			size += len(letter.Payload) + len(letter.Replay)
		}
		all = LetterPage{append(all.Letters, page.Letters...), page.Next}
		q.Cursor, q.Limit = page.Next, q.Limit-len(page.Letters)
		if err != nil || page.Next == 0 || q.Limit == 0 || size >= pageBytes/2 || time.Since(began) > pageTime {
			return all, err
		}
	}
}

// Repair replays or discards the dead letters on this host that the filter picks. It leaves those that come meanwhile,
// so a letter that fails again is not tried twice. After an error, it counts what is known to be done.
func (l *Live) Repair(ctx context.Context, how runner.Repair, f admin.Filter) (sum runner.Repaired, _ error) {
	if how == runner.Replay && l.Status().Paused {
		return sum, &SteerError{Cause: runner.ErrPaused, Conflict: true}
	}
	if err := l.Commit(ctx); err != nil {
		return sum, err
	}
	stores, err := l.letterStores(f)
	for i := 0; i < len(stores) && err == nil; i++ {
		var done runner.Repaired
		done, err = stores[i].repair(ctx, how, f)
		sum = sum.Plus(done)
	}
	if errors.As(err, new(runner.CannotReplay)) {
		err = &SteerError{Cause: err, Conflict: true}
	}
	if sum.Done > 0 && how == runner.Replay {
		l.loaded.log.Info("replayed dead letters", "letters", sum.Done, "failed_again", sum.FailedAgain)
	} else if sum.Done > 0 {
		l.loaded.log.Info("discarded dead letters", "letters", sum.Done)
	}
	return sum, err
}

func (s LetterStore) repair(ctx context.Context, how runner.Repair, f admin.Filter) (sum runner.Repaired, _ error) {
	newest, err := s.scan(LetterQuery{NewestFirst: true, Limit: 1}, pageBytes)
	if len(newest.Letters) == 0 {
		return sum, err
	}
	q := LetterQuery{Filter: f, Limit: letterStride}
	q.Through = min(cmp.Or(f.Through, math.MaxUint64), newest.Letters[0].Number)
	for {
		page, err := s.scan(q, pageBytes)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return sum, err
		}
		var numbers []uint64
		for _, letter := range page.Letters {
			numbers = append(numbers, s.ownUpTo(letter.Number))
		}
		done, err := s.Runner.Repair(ctx, how, numbers)
		if sum, q.Cursor = sum.Plus(done), page.Next; err != nil || page.Next == 0 {
			return sum, err
		}
	}
}

// NoSuchLetter is the error for a filter that names a letter which is not there.
type NoSuchLetter struct{ error }

// letterStores returns the stores on this host, unless the filter has a number that none of them holds.
func (l *Live) letterStores(f admin.Filter) ([]LetterStore, error) {
	if !l.base.Resume.Durable {
		return nil, conflict("state is in memory, so failed records go to standard error and are not kept; " +
			"start Brume with --state to keep them")
	}
	stores := l.LetterStores()
	for _, number := range f.Numbers {
		one := admin.Filter{Node: f.Node, Numbers: []uint64{number}}
		switch page, err := scanAll(stores, LetterQuery{Filter: one, Limit: 1}); {
		case err != nil:
			return nil, err
		case len(page.Letters) > 0:
		case l.Elsewhere() > 0:
			return nil, NoSuchLetter{fmt.Errorf("%w in this host's partitions; ask the other hosts", one.Lacks(number))}
		default:
			return nil, NoSuchLetter{one.Lacks(number)}
		}
	}
	return stores, nil
}

// Elsewhere counts the partitions whose dead letters are not on this host.
func (l *Live) Elsewhere() int { return max(len(l.Partitions())-len(l.LetterStores()), 0) }
