package savepoint

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/brume-edge/brume/host/internal/base/atomicfile"
	"github.com/brume-edge/brume/host/internal/base/disk"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// WriteFile writes a savepoint that has its name only once it is whole and on the disk.
// It replaces an earlier savepoint or an empty file, and nothing else.
func WriteFile(path string, s store.Reader) error {
	return replaceFile(disk.OS, path, func(w io.Writer) error { return Write(w, s) })
}

// CopyFile is WriteFile for a savepoint that is being read. One that is damaged or cut short leaves the path alone.
func CopyFile(path string, r io.Reader) error { return copyFile(disk.OS, path, r) }

func copyFile(fsys disk.FS, path string, r io.Reader) error {
	return replaceFile(fsys, path, func(w io.Writer) error {
		return Read(io.TeeReader(r, w), func(_, _ []byte) error { return nil })
	})
}

func replaceFile(fsys disk.FS, path string, write func(io.Writer) error) error {
	if err := checkReplaceable(path); err != nil {
		return err
	}
	return atomicfile.Stream(fsys, path, 0o600, write)
}

func checkReplaceable(path string) error {
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a plain file; name one, or - for standard output", path)
	case info.Size() == 0:
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if errors.Is(readStart(file), ErrNotOne) {
		return fmt.Errorf("%s exists and is not a savepoint; choose another name", path)
	}
	return nil
}
