package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"

	"github.com/brume-edge/brume/host/internal/base/disk"
	"github.com/brume-edge/brume/host/internal/state/lsm"
)

// FileName is the name of a Local store in its pipeline's folder. The store is itself a folder. It has the name
// that the first format's single file had, so that a release which knows only that one stops rather than starts afresh.
const FileName = "state.db"

// verifyUpTo is the size up to which a store is checked whole when it is opened. A larger one is checked as it is used.
const verifyUpTo = 64 << 20

// ErrInUse is returned when another process has the store open.
var ErrInUse = errors.New("is in use by another Brume; stop that one, or give this one another state folder")

// Exists reports whether dir holds a store.
func Exists(dir string) bool {
	path := filepath.Join(dir, FileName)
	return exists(path) || exists(path+readySuffix)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// Open is Disk.Open with no log.
func Open(dir string) (*Local, error) { return Disk{}.Open(dir) }

// Open opens the store in dir for this process alone, and makes it if there is none.
func (d Disk) Open(dir string) (*Local, error) {
	l, err := d.lock(dir)
	if err != nil {
		return nil, err
	}
	if err := l.open(); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// lock locks the pipeline's folder and not the store's, which can be replaced.
func (d Disk) lock(dir string) (*Local, error) {
	d.FS, d.Log = cmp.Or(d.FS, disk.OS), cmp.Or(d.Log, slog.New(slog.DiscardHandler))
	if err := disk.MkdirAll(d.FS, dir, 0o700); err != nil {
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
	l := &Local{Disk: d, dir: dir, lock: lock}
	if err := l.settle(); err != nil {
		lock.Close()
		return nil, err
	}
	return l, nil
}

func (l *Local) open() error {
	info, err := os.Stat(l.Path())
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return l.Rewrite(func(*Loader) error { return nil })
	case err != nil:
		return err
	case !info.IsDir():
		return l.upgrade()
	}
	if l.db, err = lsm.Open(l.Path(), l.options()); err != nil {
		return l.explain(err)
	}
	if l.db.Unfinished {
		l.Log.Warn("the store's last commit was cut short, as by a power cut, and so was never acknowledged; " +
			"going on from the one before it")
	}
	if l.db.TableBytes() > verifyUpTo {
		return nil
	}
	return l.Verify()
}

// DiskSize returns the size in bytes of the disk that holds dir.
func DiskSize(dir string) (int64, error) {
	var disk syscall.Statfs_t
	err := syscall.Statfs(dir, &disk)
	return int64(disk.Blocks * uint64(disk.Bsize)), err
}
