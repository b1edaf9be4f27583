package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/brume-edge/brume/host/internal/base/disk"
	"github.com/brume-edge/brume/host/internal/state/lsm"
)

// Local is a Store on this machine's disk.
type Local struct {
	Disk
	dir  string
	lock *os.File

	// mu is held for writing only while Rewrite puts another db in place.
	mu sync.RWMutex
	db *lsm.DB
	// corrected has the path of each file with damage that has cost nothing.
	corrected sync.Map
}

// A Disk opens Local stores. Its zero value uses the real file system, and logs nothing.
type Disk struct {
	Log *slog.Logger
	// FS and Buffer are for tests. With an FS, all writes are made within the calls that cause them.
	FS     disk.FS
	Buffer int64
}

// defaultBuffer is what a store holds in memory before it writes tables. It may hold as much again while it does.
const defaultBuffer = 8 << 20

func (l *Local) options() lsm.Options {
	return lsm.Options{
		FS: l.FS, Inline: l.FS != disk.OS, Buffer: cmp.Or(l.Buffer, defaultBuffer), Family: family,
		Corrected: func(path string) {
			if _, again := l.corrected.LoadOrStore(path, true); !again {
				l.Log.Warn("damage to the store was corrected, and nothing is lost; the disk may be failing",
					"file", path)
			}
		},
	}
}

// family gives each space tables of its own, and each output's backlog too.
func family(key []byte) (prefix []byte, queue bool) {
	if node, _, ok := CutNode(key); ok && Space(key[0]) == Outbox {
		return key[:len(node)+2], true
	}
	return key[:min(len(key), 1)], false
}

// A DamageError says that a store's files are not what Brume wrote.
type DamageError struct {
	// Path is the store's.
	Path  string
	Cause error
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("%s is damaged (%v) and was left as it is; check the disk, and run `brume state salvage` to "+
		"keep all that can be read; or put back a copy, import a savepoint, or move it away to start afresh",
		e.Path, e.Cause)
}

func (e *DamageError) Unwrap() error { return e.Cause }

// ErrFailed says that a store's disk has failed in a way other than by being full. It takes no more commits.
var ErrFailed = errors.New("the store can take no more commits until Brume is started again; check the disk")

// explain says what an error of the disk means for the store.
func (l *Local) explain(err error) error {
	if damage, ok := errors.AsType[*lsm.DamageError](err); ok {
		return &DamageError{l.Path(), fmt.Errorf("%s: %w", filepath.Base(damage.Path), damage.Cause)}
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok && disk.IsFull(err) {
		return fmt.Errorf("%s: %w; make room on that disk", l.Path(), failed.Err)
	}
	return err
}

// Path returns the folder of the store's files.
func (l *Local) Path() string { return filepath.Join(l.dir, FileName) }

func (l *Local) current() *lsm.DB {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.db
}

// read runs a read again if Rewrite has closed the db before it began.
func (l *Local) read(use func(*lsm.DB) error) error {
	for {
		db := l.current()
		if err := use(db); !errors.Is(err, lsm.ErrClosed) || db == l.current() {
			return l.explain(err)
		}
	}
}

// Get implements Reader.
func (l *Local) Get(key []byte) (value []byte, err error) {
	err = l.read(func(db *lsm.DB) (err error) {
		value, err = db.Get(key)
		return err
	})
	return value, err
}

// GetAll implements BulkReader.
func (l *Local) GetAll(keys [][]byte, found func(int, []byte) error) error {
	return l.read(func(db *lsm.DB) error { return db.GetAll(keys, found) })
}

// Scan implements Reader.
func (l *Local) Scan(r Range, visit func(key, value []byte) bool) error {
	return l.read(func(db *lsm.DB) error { return db.Scan(r, visit) })
}

// Commit implements Store. It returns once the changes are on the disk. It can be tried again
// if the disk is full; any other error is a DamageError or ErrFailed.
func (l *Local) Commit(changes []Change) error {
	err := l.current().Commit(changes)
	if err == nil || disk.IsFull(err) || errors.As(err, new(*lsm.DamageError)) {
		return l.explain(err)
	}
	return fmt.Errorf("%w; %w", err, ErrFailed)
}

// Verify reads all that the store holds from the disk, and checks it.
func (l *Local) Verify() error { return l.explain(l.current().Verify()) }

// Corrected lists the files in which damage has been found that has cost nothing.
func (l *Local) Corrected() (paths []string) {
	for path := range l.corrected.Range {
		paths = append(paths, path.(string))
	}
	slices.Sort(paths)
	return paths
}

// Size returns the length of the store's files.
func (l *Local) Size() (size int64) {
	entries, _ := os.ReadDir(l.Path()) // What has gone meanwhile does not count.
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			size += info.Size()
		}
	}
	return size
}

// Close implements Store.
func (l *Local) Close() (err error) {
	if db := l.current(); db != nil {
		err = db.Close()
	}
	return errors.Join(err, l.lock.Close())
}
