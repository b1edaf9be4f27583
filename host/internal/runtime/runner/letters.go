package runner

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/brume-edge/brume/host/internal/state/outbox"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// LeastDeadLetters is the lowest default of max_dead_letters.
const LeastDeadLetters = 64 << 20

// A letterStore keeps the stored dead letters within their limit, and warns as they near it. The committer owns it.
type letterStore struct {
	*outbox.Letters
	cfg   *Config
	limit int64

	bytes, dropped atomic.Int64
	counts         atomic.Pointer[map[string]outbox.Count]
	warnedHalf     bool
	warnedDrop     time.Time
}

func openLetterStore(cfg *Config) (b *letterStore, err error) {
	b = &letterStore{cfg: cfg, limit: cmp.Or(cfg.Pipeline.State.MaxDeadLetters, cfg.MaxDeadLetters, LeastDeadLetters)}
	if b.Letters, err = outbox.OpenLetters(cfg.Store, b.limit); err == nil {
		b.bytes.Store(b.Bytes())
		b.counts.Store(new(b.Counts()))
	}
	return b, err
}

// update is nil if there is nothing to add or remove.
func (b *letterStore) update(remove []uint64, add [][]byte) (*outbox.LetterUpdate, error) {
	if len(remove)+len(add) == 0 {
		return nil, nil
	}
	if err := b.Index(b.cfg.Store.Commit); err != nil {
		return nil, err
	}
	return b.Update(remove, add)
}

func (b *letterStore) committed(u *outbox.LetterUpdate) {
	b.Committed(u)
	grew := b.bytes.Swap(b.Bytes()) < b.Bytes()
	b.dropped.Store(b.Dropped)
	b.counts.Store(new(b.Counts()))
	switch remedy := "`" + b.cfg.ListLetters + "` lists them; replay or discard them, or raise the limit"; {
	case u.Victim != nil && time.Since(b.warnedDrop) >= remindEvery:
		b.warnedDrop, b.warnedHalf = time.Now(), true
		b.cfg.Log.Error("losing records: dead letters have reached max_dead_letters, "+
			"so the source that sends the most loses its own; "+remedy,
			"node", u.Victim.Node, "origin", u.Victim.Origin, "key", string(u.Victim.Key),
			"so_far", b.Dropped, "max_dead_letters", b.limit)
	case grew && !b.warnedHalf && b.Bytes() >= b.limit/2:
		b.warnedHalf = true
		b.cfg.Log.Warn("dead letters take half of max_dead_letters, past which some are lost; "+remedy,
			"bytes", b.Bytes(), "max_dead_letters", b.limit)
	}
}

// logLetterEvery bounds how often the log mentions a new dead letter.
const logLetterEvery = 10 * time.Second

// A deadLetterLog counts and reports the records that failed where nothing reads an errors port.
type deadLetterLog struct {
	cfg *Config

	mu     sync.Mutex
	count  int64
	logged time.Time
}

// note returns the letter's stored form, or nil if there is no store to keep it in.
func (a *deadLetterLog) note(letter *store.DeadLetter) []byte {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.count++
	if !a.cfg.Resume.Durable {
		_, _ = a.cfg.Stderr.Write(append(letter.AppendJSON(nil), '\n')) // There is nowhere else to complain.
		return nil
	}
	if time.Since(a.logged) >= logLetterEvery {
		a.logged = time.Now()
		a.cfg.Log.Warn("kept a record as a dead letter; `"+a.cfg.ListLetters+"` lists them",
			"node", letter.Node, "origin", letter.Origin, "error", letter.Cause, "so_far", a.count)
	}
	return letter.Append(nil)
}

func (a *deadLetterLog) total() int64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.count
}
