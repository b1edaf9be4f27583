// Package atomicfile writes files so that a crash or a power cut leaves either the old content or the new.
// Once a call has returned without an error, the new content is on the disk.
package atomicfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Write replaces the file at path, or makes it.
func Write(path string, content []byte, mode fs.FileMode) error {
	return Stream(path, mode, writing(content))
}

// Stream is Write for content that is too large to hold. If write fails, the file is left as it was.
func Stream(path string, mode fs.FileMode, write func(io.Writer) error) error {
	return put(path, mode, write, os.Rename)
}

// Create is Write for a file that must not exist yet. If it does, the error is fs.ErrExist.
func Create(path string, content []byte, mode fs.FileMode) error {
	return put(path, mode, writing(content), func(temp, path string) error {
		err := os.Link(temp, path)
		if _, missing := os.Lstat(path); err != nil && missing != nil {
			return os.Rename(temp, path) // FAT has no links.
		}
		return err
	})
}

// SyncDir makes it durable that files in a folder have been made, renamed or removed.
func SyncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	// Some file systems, such as a virtual machine's shared folder, have no such thing.
	if err := f.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

func writing(content []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	}
}

// put fills a temporary file beside path, and calls publish to give it that name.
func put(path string, mode fs.FileMode, write func(io.Writer) error, publish func(temp, path string) error) error {
	temp, err := os.CreateTemp(filepath.Dir(path), ".brume-*.tmp")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	defer temp.Close()
	if err := write(temp); err != nil {
		return err
	}
	_ = temp.Chmod(mode) // FAT has no modes either, and the file is private until this succeeds.
	if err := errors.Join(temp.Sync(), temp.Close()); err != nil {
		return err
	}
	if err := publish(temp.Name(), path); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}
