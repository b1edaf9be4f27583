package kafkastate

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/cluster/kafkastate/changelog"
	"github.com/brume-edge/brume/host/internal/state/store"
)

const (
	// Changes reach a cache's file after flushAfter, or once they take flushAbove bytes. At maxUnflushed, commits wait.
	flushAfter   = 5 * time.Second
	flushAbove   = 1 << 20
	maxUnflushed = 8 << 20

	progressEvery   = 2 * time.Second
	bookmarkVersion = 1
)

// A cache is a task's store as of some offset of the changelog. It is written behind the
// commits, since whatever a crash takes from it can be read again.
type cache struct {
	*store.Buffered
	client *changelog.Client
	task   int
	dir    string
	log    *slog.Logger

	// next is the offset to go on from, and current is when the cache was last known to be up to date.
	next    int64
	current time.Time

	flusher *time.Timer
	due     atomic.Bool
}

// openCache starts afresh if the cache in dir is of no use.
func openCache(dir string, client *changelog.Client, task int, log *slog.Logger) (*cache, error) {
	c := &cache{client: client, task: task, dir: dir, log: log}
	err := c.open()
	if errors.As(err, new(*store.DamageError)) || errors.Is(err, errStale) {
		c.warnDiscarding(err)
		if err = os.RemoveAll(dir); err == nil {
			err = c.open()
		}
	}
	if err != nil {
		return nil, err
	}
	c.flusher = time.AfterFunc(time.Hour, func() {
		c.due.Store(false)
		_ = c.Flush() // makeRoom reports a disk that stays full.
	})
	return c, nil
}

var errStale = errors.New("it is of an earlier changelog, or so old that removals may have been compacted away since")

func (c *cache) open() error {
	local, err := store.Disk{Log: c.log}.Open(c.dir)
	if err != nil {
		return err
	}
	c.Buffered, c.next, c.current = store.NewBuffered(local), changelog.Start, time.Now()
	stored, err := c.Get(store.Bookmarks.Key())
	if stored != nil {
		r := wire.NewReader(stored, bookmarkVersion)
		same := r.Text() == string(c.client.Changelog.ID[:])
		c.next, c.current = r.Int(), time.Unix(r.Int(), 0)
		if age := time.Since(c.current); r.Err() != nil || !same || age < -time.Minute ||
			age > c.client.Changelog.Removals/2 {
			err = errStale
		}
	}
	if err != nil {
		local.Close()
	}
	return err
}

func (c *cache) warnDiscarding(why error) {
	if damage, ok := errors.AsType[*store.DamageError](why); ok {
		why = damage.Cause
	}
	c.log.Warn("discarding the cache of the state, to rebuild it from the changelog", "cause", why)
}

// apply takes in the changelog's changes up to an offset.
func (c *cache) apply(changes []store.Change, next int64) {
	c.next = next
	bookmark := wire.Int(wire.Int(wire.Bytes([]byte{bookmarkVersion}, c.client.Changelog.ID[:]), next),
		c.current.Unix())
	// It is in memory.
	_ = c.Commit(append(changes[:len(changes):len(changes)], store.Change{Key: store.Bookmarks.Key(), Value: bookmark}))
	if c.Size() >= flushAbove {
		c.flusher.Reset(0)
	} else if !c.due.Swap(true) {
		c.flusher.Reset(flushAfter)
	}
}

func (c *cache) makeRoom() error {
	if c.Size() < maxUnflushed {
		return nil
	}
	return c.Flush()
}

// follow applies the changelog for as long as more says, and returns the number of changes.
func (c *cache) follow(ctx context.Context, more func(changelog.Progress) bool) (applied int, err error) {
	first, told := c.next, time.Now()
	err = c.client.Follow(ctx, c.task, c.next, func(changes []store.Change, at changelog.Progress) (bool, error) {
		if first == changelog.Start {
			first = at.Next
		}
		if at.Next >= at.Stable {
			c.current = time.Now()
		} else if time.Since(told) >= progressEvery {
			told = time.Now()
			c.log.Info(fmt.Sprintf("reading the state from the changelog: %d%%", 100*(at.Next-first)/(at.Stable-first)),
				"offsets_left", at.Stable-at.Next)
		}
		c.apply(changes, at.Next)
		applied += len(changes)
		return more(at), c.makeRoom()
	})
	return applied, err
}

func (c *cache) close() {
	c.flusher.Stop()
	if err := errors.Join(c.Flush(), c.Close()); err != nil {
		c.log.Warn("cannot write the cache of the state, so the next start reads more of the changelog", "error", err)
	}
}

// A loggedStore commits to the changelog, and reads from its cache.
type loggedStore struct {
	*cache
	writer *changelog.Writer
}

func (s loggedStore) Commit(changes []store.Change) error {
	if err := s.makeRoom(); err != nil {
		return s.writer.Abandon(err)
	}
	next, err := s.writer.Commit(changes)
	if err == nil {
		s.current = time.Now()
		s.apply(changes, next)
	}
	return err
}
