package lsm

import (
	"slices"
	"time"

	"github.com/brume-edge/brume/host/internal/base/disk"
)

// sealAfter is how long the last commit stays the last. Damage to that one cannot be told from a write
// that the power cut short, so an empty commit follows it when no other does.
const sealAfter = 2 * time.Second

// Commit applies all of the changes or none, and keeps their slices. Of two changes to one key the later wins.
// If disk.IsFull is true of its error, it can be tried again. After any other, every commit fails.
func (db *DB) Commit(changes []Change) error {
	sorted := newRun(changes)
	db.writing.Lock()
	defer db.writing.Unlock()
	if err := db.makeRoom(sorted); err != nil || len(sorted) == 0 {
		return err
	}
	if err := db.append(sorted); err != nil {
		return err
	}
	db.hold(sorted)
	if db.flush == nil && (db.full(0) && db.stalled == nil || db.frees(sorted)) {
		db.startFlush()
	}
	db.changed = true
	db.sealLater()
	return nil
}

func (db *DB) sealLater() {
	if db.unsealed = true; db.Inline || db.unlogged {
		return
	}
	if db.sealer == nil {
		db.sealer = time.AfterFunc(sealAfter, func() {
			db.writing.Lock()
			defer db.writing.Unlock()
			db.seal()
		})
	}
	db.sealer.Reset(sealAfter)
}

// full reports whether the commits that no flush has taken, with more bytes, fill the buffer.
func (db *DB) full(more int64) bool {
	// The log is compressed, and is read whole at the start.
	return db.buffered+more >= db.Buffer || db.log.next.offset >= db.Buffer/2
}

// makeRoom waits until there is memory for a commit.
func (db *DB) makeRoom(changes run) error {
	if db.flush != nil && (db.flush.ended() || db.full(changes.memory()) || db.frees(changes)) {
		db.await()
	}
	if db.failure == nil && db.stalled != nil && !shrinks(changes) {
		return db.flushNow()
	}
	return db.failure
}

// shrinks reports whether a commit is little else than removals, which are what makes room on a full disk.
func shrinks(changes run) bool {
	added := 0
	for _, c := range changes {
		added += len(c.Value)
	}
	return added < pageSize && slices.ContainsFunc(changes, func(c Change) bool { return c.Value == nil })
}

// append writes a commit to the log.
func (db *DB) append(changes run) error {
	if db.unlogged {
		db.log.next.seq++
		return nil
	}
	err := db.log.append(changes)
	if disk.IsFull(err) && shrinks(changes) {
		if err = db.dropReserve(); err == nil {
			err = db.log.append(changes)
		}
	}
	if !disk.IsFull(err) {
		db.failure = err
	}
	return err
}

func (db *DB) seal() {
	if db.unsealed && db.failure == nil {
		db.unsealed = db.append(nil) != nil // A failure that matters is the next commit's too.
	}
}

// shortRun is the length up to which a run is merged with the next commit, to let go of the values that it replaces.
const shortRun = 512

// hold shows a commit to readers. Runs of like length are merged, so there are only a few.
func (db *DB) hold(changes run) {
	if len(changes) == 0 {
		return
	}
	db.buffered += changes.memory()
	db.mu.Lock()
	runs := db.current.runs
	db.mu.Unlock()
	merged := 0
	for ; merged < db.fresh && len(runs[len(runs)-1-merged]) <= max(2*len(changes), shortRun); merged++ {
		var replaced int64
		changes, replaced = changes.over(runs[len(runs)-1-merged])
		db.buffered -= replaced
	}
	db.fresh += 1 - merged
	db.mu.Lock()
	defer db.mu.Unlock()
	runs = db.current.runs // A flush may have taken the oldest away meanwhile.
	db.current.runs = append(slices.Clip(runs[:len(runs)-merged]), changes)
}
