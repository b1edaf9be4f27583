// Package atomicfile writes files so that a crash or a power cut leaves either the old content or the new.
// Once a call has returned without an error, the new content is on the disk.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/brume-edge/brume/host/internal/base/disk"
)

// Write replaces the file at path, or makes it.
func Write(path string, content []byte, mode fs.FileMode) error {
	return Stream(disk.OS, path, mode, writing(content))
}

// Stream is Write for content that is too large to hold. If write fails, the file is left as it was.
func Stream(fsys disk.FS, path string, mode fs.FileMode, write func(io.Writer) error) error {
	return put(fsys, path, mode, write, fsys.Rename)
}

// Create is Write for a file that must not exist yet. If it does, the error is fs.ErrExist.
func Create(path string, content []byte, mode fs.FileMode) error {
	return create(disk.OS, path, content, mode)
}

func create(fsys disk.FS, path string, content []byte, mode fs.FileMode) error {
	return put(fsys, path, mode, writing(content), func(temp, path string) error {
		err := fsys.Link(temp, path)
		if _, missing := os.Lstat(path); err != nil && missing != nil {
			return fsys.Rename(temp, path) // FAT has no links.
		}
		return err
	})
}

func writing(content []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	}
}

// put fills a temporary file beside path, and calls publish to give it that name.
func put(
	fsys disk.FS, path string, mode fs.FileMode, write func(io.Writer) error, publish func(temp, path string) error,
) error {
	name := filepath.Join(filepath.Dir(path), ".brume-"+rand.Text()+".tmp")
	temp, err := fsys.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = fsys.RemoveAll(name) }() // Nothing reads one that is left.
	defer temp.Close()
	if err := write(temp); err != nil {
		return err
	}
	_ = temp.Chmod(mode) // FAT has no modes either, and the file is private until this succeeds.
	if err := errors.Join(temp.Sync(), temp.Close()); err != nil {
		return err
	}
	if err := publish(name, path); err != nil {
		return err
	}
	return fsys.SyncDir(filepath.Dir(path))
}
