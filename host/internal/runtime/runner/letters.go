package runner

import (
	"cmp"
	"sync/atomic"
	"time"

	"github.com/brume-edge/brume/host/internal/state/outbox"
)

// LeastDeadLetters is the lowest default of max_dead_letters.
const LeastDeadLetters = 64 << 20

// letterBox is the committer's view of the dead letters, which it reports on.
type letterBox struct {
	*outbox.Letters
	cfg   *Config
	limit int64

	bytes, dropped atomic.Int64
	warnedHalf     bool
	warnedDrop     time.Time
}

func openLetterBox(cfg *Config) (b *letterBox, err error) {
	b = &letterBox{cfg: cfg, limit: cmp.Or(cfg.Pipeline.State.MaxDeadLetters, cfg.MaxDeadLetters, LeastDeadLetters)}
	if b.Letters, err = outbox.OpenLetters(cfg.Store, b.limit); err == nil {
		b.bytes.Store(b.Bytes())
	}
	return b, err
}

// update is nil if there is nothing to add or remove.
func (b *letterBox) update(remove []uint64, add [][]byte) (*outbox.LetterUpdate, error) {
	if len(remove)+len(add) == 0 {
		return nil, nil
	}
	if err := b.Index(b.cfg.Store.Commit); err != nil {
		return nil, err
	}
	return b.Update(remove, add)
}

func (b *letterBox) committed(u *outbox.LetterUpdate) {
	b.Committed(u)
	grew := b.bytes.Swap(b.Bytes()) < b.Bytes()
	b.dropped.Store(b.Dropped)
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
