package store

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/brume-edge/brume/host/internal/state/lsm"
)

// A store is replaced in steps, each of which is durable before the next: the new one is filled under
// newSuffix and renamed to readySuffix, the old one is moved away, and the new one takes its name.
const newSuffix, readySuffix, oldSuffix = ".new", ".ready", ".old"

// loadStep is about how many bytes a Loader gathers for one commit.
const loadStep = 2 << 20

// A Loader fills a store that is not in place yet.
type Loader struct {
	db      *lsm.DB
	changes []Change
	size    int64
}

// Put adds a copy of an entry.
func (w *Loader) Put(key, value []byte) error {
	both := slices.Concat(key, value)
	return w.Apply([]Change{{Key: both[:len(key):len(key)], Value: both[len(key):]}})
}

// Apply adds changes, which may be removals, and keeps them.
func (w *Loader) Apply(changes []Change) error {
	for _, change := range changes {
		w.changes, w.size = append(w.changes, change), w.size+sizeOf(change)
	}
	if w.size < loadStep {
		return nil
	}
	return w.flush()
}

func (w *Loader) flush() error {
	err := w.db.Commit(w.changes)
	w.changes, w.size = nil, 0
	return err
}

// Store returns what has been put so far. The Loader closes it.
func (w *Loader) Store() (Store, error) { return w.db, w.flush() }

// Rewrite replaces all of the store's entries with those that fill puts, however many,
// or after an error or a crash with none. fill may read the store.
func (l *Local) Rewrite(fill func(*Loader) error) error { return l.replace(oldSuffix, fill) }

// RewriteKeeping is Rewrite that keeps the old store at its path with a suffix, in the place of any that is there.
func (l *Local) RewriteKeeping(suffix string, fill func(*Loader) error) error {
	return l.replace(suffix, fill)
}

// SetAside is RewriteKeeping with no entries, for a store that is not open and may be damaged.
func (d Disk) SetAside(dir, suffix string) error {
	l, err := d.lock(dir)
	if err != nil {
		return err
	}
	defer l.Close()
	return l.replace(suffix, func(*Loader) error { return nil })
}

// Replace is Disk.Replace with no log.
func Replace(dir string, approve func(old Reader) error, fill func(*Loader) error) error {
	return Disk{}.Replace(dir, approve, fill)
}

// Replace is Rewrite for a store that is not open, and may be missing or damaged.
// If there is one and approve is not nil, it must open and approve must not fail.
func (d Disk) Replace(dir string, approve func(old Reader) error, fill func(*Loader) error) error {
	l, err := d.lock(dir)
	if err != nil {
		return err
	}
	defer l.Close()
	if approve != nil && Exists(dir) {
		if err := l.open(); err != nil {
			return err
		}
		if err := approve(l); err != nil {
			return err
		}
	}
	return l.Rewrite(fill)
}

// replace is Rewrite that gives the old store's name a suffix. With any but oldSuffix it is kept.
func (l *Local) replace(suffix string, fill func(*Loader) error) error {
	path := l.Path()
	err := l.fill(path+newSuffix, fill)
	if err == nil {
		err = l.FS.RemoveAll(path + suffix)
	}
	if err == nil {
		err = l.rename(path+newSuffix, path+readySuffix)
	}
	if err != nil {
		_ = l.settle() // What it cannot remove now, it does at the next start.
		return l.explain(err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.db != nil {
		l.db.Abandon()
	}
	if exists(path) {
		err = l.rename(path, path+suffix)
	}
	if err == nil {
		err = l.settle()
	}
	if err == nil {
		var db *lsm.DB
		db, err = lsm.Open(path, l.options())
		l.db = cmp.Or(db, l.db)
	}
	if err != nil {
		return fmt.Errorf("%w; %w", err, ErrFailed)
	}
	return nil
}

func (l *Local) fill(path string, fill func(*Loader) error) error {
	db, err := lsm.Create(path, l.options())
	if err != nil {
		return err
	}
	w := &Loader{db: db}
	if err = fill(w); err == nil {
		err = w.flush()
	}
	if err != nil {
		db.Abandon()
		return err
	}
	return db.Close()
}

func (l *Local) rename(from, to string) error {
	if err := l.FS.Rename(from, to); err != nil {
		return err
	}
	return l.FS.SyncDir(l.dir)
}

// settle finishes a replacement once the old store has been moved away, or else undoes it.
func (l *Local) settle() (err error) {
	path := l.Path()
	switch {
	case !exists(path + readySuffix):
	case !exists(path):
		err = l.rename(path+readySuffix, path)
	default:
		// It loses its name first, so that no half of it is ever taken for a store.
		if err = l.FS.RemoveAll(path + newSuffix); err == nil {
			err = l.rename(path+readySuffix, path+newSuffix)
		}
	}
	if err != nil {
		return err
	}
	return cmp.Or(l.FS.RemoveAll(path+newSuffix), l.FS.RemoveAll(path+oldSuffix))
}
