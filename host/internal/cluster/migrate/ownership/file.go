package ownership

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/brume-edge/brume/host/internal/base/atomicfile"
	"github.com/brume-edge/brume/host/internal/base/disk"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// Read returns the mark in a folder, which need not exist.
func Read(dir string) (*Mark, error) {
	path := filepath.Join(dir, FileName)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return new(Mark), nil
	} else if err != nil {
		return nil, err
	}
	m, err := decode(data)
	if err != nil {
		return nil, fmt.Errorf("cannot tell which host owns the pipeline: %s: %w; "+
			"delete that file only if no other host runs it", path, err)
	}
	return m, nil
}

// Check is Mark.Check for the mark in a folder.
func Check(dir string) error {
	m, err := Read(dir)
	if err != nil {
		return err
	}
	return m.Check(dir)
}

// Update edits the mark, unless edit fails, and returns once it is on the disk. A file lock serializes updates.
func Update(dir string, edit func(*Mark) error) error {
	turn, err := os.OpenFile(filepath.Join(dir, FileName+".lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	defer turn.Close()
	if err := syscall.Flock(int(turn.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	m, err := Read(dir)
	if err != nil {
		return err
	}
	if err := edit(m); err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(dir, FileName), m.encode(), 0o600)
}

// UpdateClosed is Update for an edit that needs the folder's store to be closed. It makes the folder if need be.
func UpdateClosed(dir string, edit func(*Mark) error) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if err := disk.OS.SyncDir(filepath.Dir(dir)); err != nil {
		return err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	// An open store holds the same lock.
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		return fmt.Errorf("%s %w", dir, store.ErrInUse)
	} else if err != nil {
		return err
	}
	return Update(dir, edit)
}
