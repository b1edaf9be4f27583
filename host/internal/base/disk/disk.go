// Package disk is the part of a file system that changes what is on a disk.
// Code that must outlast a power cut writes through it, so that tests can cut the power.
package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// An FS makes, renames and removes files. Its methods do what those of package os do.
// None of that is durable before SyncDir.
type FS interface {
	OpenFile(path string, flag int, mode fs.FileMode) (File, error)
	Mkdir(path string, mode fs.FileMode) error
	Rename(from, to string) error
	Link(from, to string) error
	RemoveAll(path string) error
	// SyncDir makes it durable that entries of a folder have been made, renamed or removed.
	SyncDir(path string) error
}

// A File is an open file. What is written to it is durable only after Sync.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.WriteSeeker
	io.Closer
	Stat() (fs.FileInfo, error)
	Chmod(fs.FileMode) error
	Truncate(size int64) error
	Sync() error
}

// OS is the real file system.
var OS FS = system{}

type system struct{}

func (system) OpenFile(path string, flag int, mode fs.FileMode) (File, error) {
	f, err := os.OpenFile(path, flag, mode)
	if err != nil {
		return nil, err
	}
	return file{f}, nil
}

func (system) Mkdir(path string, mode fs.FileMode) error { return os.Mkdir(path, mode) }
func (system) Rename(from, to string) error              { return os.Rename(from, to) }
func (system) Link(from, to string) error                { return os.Link(from, to) }
func (system) RemoveAll(path string) error               { return os.RemoveAll(path) }

func (system) SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	// Some file systems, such as a virtual machine's shared folder, cannot sync a folder.
	if err := dir.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

type file struct{ *os.File }

// IsFull reports whether an error says that there is no room: on the disk, in a quota, or in a file.
func IsFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG)
}

// MkdirAll is os.MkdirAll for folders that must outlast a power cut.
func MkdirAll(fsys FS, dir string, mode fs.FileMode) error {
	_, err := os.Stat(dir)
	if parent := filepath.Dir(dir); errors.Is(err, fs.ErrNotExist) && parent != dir {
		if err = MkdirAll(fsys, parent, mode); err == nil {
			err = fsys.Mkdir(dir, mode)
		}
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	// One that is there already may be from a call that did not get this far.
	return SyncName(fsys, dir)
}

// SyncName makes it durable that a file or folder has been made, where the folder that holds it allows that.
func SyncName(fsys FS, path string) error {
	// A folder that may be written but not listed cannot be synced.
	err := fsys.SyncDir(filepath.Dir(path))
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) {
		return nil
	}
	return err
}
