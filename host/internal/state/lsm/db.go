package lsm

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/brume-edge/brume/host/internal/base/disk"
)

// maxBlock bounds the length of a block, and so of a key with its value.
const maxBlock = 1<<31 - 1

// ErrClosed is returned by a DB that has been closed, before it has done anything.
var ErrClosed = errors.New("the store is closed")

// Options say how to keep a DB.
type Options struct {
	FS disk.FS
	// Family returns the start of a key, such that keys with the same start share tables. Keys that
	// change at different rates belong apart, or the still ones are written again with each merge.
	// A queue is a family whose keys are added in order and removed in order.
	Family func(key []byte) (prefix []byte, queue bool)
	// Corrected is called when damage to a file was found and has cost nothing.
	Corrected func(path string)
	// Buffer is how many bytes of commits are held in memory and in the log before they are written as tables.
	Buffer int64
	// Inline does all work within the calls, so that tests repeat.
	Inline bool
}

// A DB is a folder that one process has open. Any goroutine may read it, and one at a time may commit.
type DB struct {
	*folder
	// Unfinished says that the log ended in a commit that was not whole, which Open has dropped.
	Unfinished bool

	// mu guards current, which is replaced and never changed.
	mu      sync.Mutex
	current view

	// writing guards the rest. A flush runs without it.
	writing sync.Mutex
	log     *log
	// unlogged is set while nothing depends on the folder yet.
	unlogged bool
	// stored is where the manifest says that the log starts.
	stored position
	// fresh counts the newest runs, which no flush has taken, and buffered is their memory.
	fresh    int
	buffered int64
	flush    *flush
	// stalled is the error of the last flush if it found the disk full, and failure is any other.
	stalled, failure error
	// unsealed says that no commit follows the last one with changes. sealer adds one.
	unsealed bool
	// changed says that there has been a commit since Open.
	changed bool
	sealer  *time.Timer
	closing atomic.Bool
}

// Create makes an empty DB in a folder that does not exist. Its commits are durable only
// once it has been closed, which suits one that is filled before it is put in its place.
func Create(dir string, o Options) (*DB, error) {
	f := &folder{Options: o, dir: dir}
	if err := o.FS.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	if err := f.createLog(); err != nil {
		return nil, err
	}
	l, err := f.openLog(rand.Uint64()|1, os.O_RDWR)
	if err != nil {
		return nil, errors.Join(err, l.close())
	}
	l.next.seq = 1
	return &DB{folder: f, log: l, unlogged: true, current: view{tableSet: newTableSet(nil)}}, nil
}

// Open opens a DB. It changes nothing in a folder that it finds damaged.
func Open(dir string, o Options) (_ *DB, err error) {
	f := &folder{Options: o, dir: dir}
	m, err := f.readManifest()
	if err != nil {
		return nil, err
	}
	db := &DB{folder: f, stored: m.next}
	var tables []*table
	defer func() {
		if db.current.tableSet = newTableSet(tables); err != nil {
			db.current.release()
			db.log.close()
		}
	}()
	if db.log, err = f.openLog(m.id, os.O_RDWR); err != nil {
		return nil, err
	}
	for _, info := range m.tables {
		t, err := f.openTable(info)
		if err != nil {
			return nil, err
		}
		tables = append(tables, t)
	}
	db.Unfinished, err = db.log.replay(m.next, func(changes run) {
		db.hold(changes)
		db.unsealed = len(changes) > 0
	})
	if err != nil {
		return nil, err
	}
	// A process that was killed may have left in the kernel's cache what is now taken for durable.
	if err := cmp.Or(db.log.files[0].Sync(), db.log.files[1].Sync(), o.FS.SyncDir(dir)); err != nil {
		return nil, err
	}
	if db.unsealed {
		db.sealLater()
	}
	return db, nil
}

// view returns the present state, which must be released.
func (db *DB) view() (view, error) {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.current.tableSet == nil {
		return view{}, ErrClosed
	}
	db.current.users.Add(1)
	return db.current, nil
}

// Get returns a copy of the key's value, or nil.
func (db *DB) Get(key []byte) ([]byte, error) {
	v, err := db.view()
	if err != nil {
		return nil, err
	}
	defer v.release()
	value, err := v.get(key)
	return slices.Clone(value), err
}

// GetAll calls found for each of the keys that has a value, which found must not change.
func (db *DB) GetAll(keys [][]byte, found func(i int, value []byte) error) error {
	v, err := db.view()
	if err != nil {
		return err
	}
	defer v.release()
	return v.getAll(keys, found)
}

// Scan visits the entries in r in order, as one commit left them, until visit returns false.
func (db *DB) Scan(r Range, visit func(key, value []byte) bool) error {
	v, err := db.view()
	if err != nil {
		return err
	}
	defer v.release()
	return merge(v.runs, v.tables, r, func(c Change) bool { return c.Value == nil || visit(c.Key, c.Value) })
}

// Verify reads from the disk every block that is in use. If that fails, so does every later commit.
func (db *DB) Verify() error {
	db.writing.Lock()
	defer db.writing.Unlock()
	if db.await(); db.failure != nil {
		return db.failure
	}
	db.failure = db.log.verify(db.stored)
	for _, t := range db.current.tables {
		if db.failure == nil {
			db.failure = t.verify()
		}
	}
	return db.failure
}

// TableBytes returns the size of the tables.
func (db *DB) TableBytes() (size int64) {
	if v, err := db.view(); err == nil {
		defer v.release()
		for _, t := range v.tables {
			size += t.size
		}
	}
	return size
}

// closeGrace is how long Close waits for a flush. One that is cut short is made again after the next Open.
const closeGrace = 2 * time.Second

// Abandon is Close for a DB that is to be removed. It writes nothing more.
func (db *DB) Abandon() {
	db.closing.Store(true)
	db.writing.Lock()
	db.await()
	db.failure = cmp.Or(db.failure, errClosing)
	db.writing.Unlock()
	_ = db.Close() // Nothing depends on its files any more.
}

// Close closes the files. Scans that have begun go on.
func (db *DB) Close() (err error) {
	db.writing.Lock()
	defer db.writing.Unlock()
	if errors.Is(db.failure, ErrClosed) {
		return nil
	}
	switch {
	case db.temporary:
		db.closing.Store(true)
		db.await()
	case db.unlogged:
		db.await()
		err = db.flushNow()
	default:
		defer time.AfterFunc(closeGrace, func() { db.closing.Store(true) }).Stop()
		db.seal()
		// What is in tables is quicker to open, and more of it outlasts damage. If this fails, the log has it.
		if db.await(); db.changed && db.fresh > 0 {
			_ = db.flushNow()
		}
	}
	if db.failure = ErrClosed; db.sealer != nil {
		db.sealer.Stop()
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	db.current.release()
	db.current = view{}
	return cmp.Or(err, db.log.close())
}
