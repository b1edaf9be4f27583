package store

import (
	"slices"

	bolt "go.etcd.io/bbolt"
)

// loadStep is about how many bytes a Loader holds in memory.
const loadStep = 4 << 20

// A Loader fills a file that is not the store's yet.
type Loader struct {
	next    *Local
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
		w.changes, w.size = append(w.changes, change), w.size+change.size()
	}
	if w.size < loadStep {
		return nil
	}
	return w.flush()
}

func (w *Loader) flush() error {
	err := w.next.write(w.changes)
	w.changes, w.size = nil, 0
	return err
}

// Reader reads what has been put so far.
func (w *Loader) Reader() (Reader, error) { return w.next, w.flush() }

// Rewrite replaces all of the store's entries with those that fill puts, however many,
// or after an error or a crash with none. fill may read the store.
func (l *Local) Rewrite(fill func(*Loader) error) error {
	return l.replace(func(db *bolt.DB) error {
		// Nothing depends on the file before it has the store's name, so one sync will do.
		db.NoSync = true
		w := &Loader{next: &Local{path: db.Path(), db: db}}
		err := createBucket(db)
		if err == nil {
			err = fill(w)
		}
		if err == nil {
			err = w.flush()
		}
		if db.NoSync = false; err != nil {
			return err
		}
		return db.Sync()
	})
}

// Replace is Rewrite for a store that is not open, and may be missing or damaged.
// If there is one and approve is not nil, it must open and approve must not fail.
func Replace(dir string, approve func(old Reader) error, fill func(*Loader) error) error {
	l, err := lockDir(dir)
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
