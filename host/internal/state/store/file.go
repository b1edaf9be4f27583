package store

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
)

// FileName is the name of a Local store's file in its folder.
const FileName = "state.db"

const (
	// A file up to this size is read whole when it is opened; a larger one is checked as it is used.
	verifyUpTo = 64 << 20

	// bbolt reuses free pages, but writes the list of them with every commit. So a
	// file that a drained backlog has left large and nearly empty is copied to a small one.
	shrinkEvery   = 256 // commits between looks
	shrinkMinFree = 64 << 20
	shrinkMaxUsed = 16 << 20
)

// ErrInUse is returned when another process has the store open.
var ErrInUse = errors.New("is in use by another Brume; stop that one, or give this one another state folder")

// Exists reports whether dir holds a store.
func Exists(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, FileName))
	return !errors.Is(err, fs.ErrNotExist)
}

// Open opens the store in dir for this process alone, and makes it if there is none.
func Open(dir string) (*Local, error) {
	l, err := lockDir(dir)
	if err != nil {
		return nil, err
	}
	if err := l.open(); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// lockDir locks the folder and not the file, because the file can be replaced.
func lockDir(dir string) (*Local, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the state folder: %w; choose another with --state", err)
	}
	lock, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		lock.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, fmt.Errorf("%s %w", dir, ErrInUse)
		}
		return nil, fmt.Errorf("cannot lock %s: %w", dir, err)
	}
	return &Local{path: filepath.Join(dir, FileName), lock: lock}, nil
}

func (l *Local) open() error {
	info, err := os.Stat(l.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return l.replace(createBucket)
	case err != nil:
		return err
	case info.Size() == 0:
		// A new file gets its name only when it is whole, so this one has lost its contents.
		return &DamageError{l.path, errors.New("it is empty")}
	}
	if err := l.guard(func() (err error) { l.db, err = openBolt(l.path); return err }); err != nil {
		if errors.As(err, new(*fs.PathError)) || errors.As(err, new(syscall.Errno)) ||
			errors.As(err, new(*DamageError)) {
			return err
		}
		return &DamageError{l.path, err}
	}
	if err := l.guard(func() error { return l.checkHead(info.Size()) }); err != nil || info.Size() > verifyUpTo {
		return err
	}
	return l.Verify()
}

func createBucket(db *bolt.DB) error {
	return db.Update(func(tx *bolt.Tx) error {
		_, err := tx.CreateBucket(bucket)
		return err
	})
}

func openBolt(path string) (*bolt.DB, error) {
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: time.Second, FreelistType: bolt.FreelistMapType})
	if err == nil {
		db.AllocSize = 1 << 20
	}
	return db, err
}

func (l *Local) checkHead(size int64) error {
	return l.db.View(func(tx *bolt.Tx) error {
		if tx.Size() > size {
			return &DamageError{l.path, fmt.Errorf("it is cut short at %d of %d bytes", size, tx.Size())}
		}
		switch name, _ := tx.Cursor().First(); {
		case bytes.Equal(name, bucket):
			return nil
		case bytes.HasPrefix(name, []byte("brume ")):
			return fmt.Errorf("%s has format %q, from a newer Brume; upgrade this one", l.path, name)
		}
		return &DamageError{l.path, errors.New("it holds no Brume state")}
	})
}

// Verify reads every entry, and checks its checksum and its order.
func (l *Local) Verify() error {
	return l.view(func(b *bolt.Bucket) error {
		var last []byte
		return b.ForEach(func(key, sealed []byte) error {
			if bytes.Compare(key, last) <= 0 {
				return &DamageError{l.path, errors.New("its entries are out of order")}
			}
			last = key
			_, err := l.unseal(key, sealed)
			return err
		})
	})
}

// replace fills a new file and puts it in the place of the store's.
func (l *Local) replace(fill func(*bolt.DB) error) error {
	path := l.path + ".new"
	os.Remove(path)
	db, err := openBolt(path)
	if err != nil {
		os.Remove(path)
		return l.explain(err)
	}
	if err = fill(db); err == nil {
		err = os.Rename(path, l.path)
	}
	if err != nil {
		db.Close()
		os.Remove(path)
		return l.explain(err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.db != nil {
		l.db.Close()
	}
	l.db = db
	if err := l.lock.Sync(); err != nil {
		return &DamageError{l.path, fmt.Errorf("its folder cannot be synced: %w", err)}
	}
	return nil
}

func (l *Local) shrink() error {
	free := int64(l.db.Stats().FreeAlloc)
	if free < shrinkMinFree {
		return nil
	}
	var size int64
	if err := l.view(func(b *bolt.Bucket) error { size = b.Tx().Size(); return nil }); err != nil ||
		size-free > shrinkMaxUsed {
		return err
	}
	err := l.guard(func() error {
		return l.replace(func(db *bolt.DB) error { return bolt.Compact(db, l.db, 0) })
	})
	if errors.As(err, new(*DamageError)) {
		return err
	}
	return nil // With no room for the copy, the large file serves as well.
}

// DiskSize returns the size in bytes of the disk that holds dir.
func DiskSize(dir string) (int64, error) {
	var disk syscall.Statfs_t
	err := syscall.Statfs(dir, &disk)
	return int64(disk.Blocks * uint64(disk.Bsize)), err
}
