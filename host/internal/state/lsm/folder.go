package lsm

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/brume-edge/brume/host/internal/base/disk"
)

// pageSize is the unit in which a disk is written.
const pageSize = 4096

func wholePages(n int64) int64 { return (n + pageSize - 1) / pageSize * pageSize }

// A DamageError says that a file is not what was written to it.
type DamageError struct {
	Path  string
	Cause error
}

func (e *DamageError) Error() string { return fmt.Sprintf("%s is damaged (%v)", e.Path, e.Cause) }
func (e *DamageError) Unwrap() error { return e.Cause }

var errCutShort = errors.New("it is cut short")

// A folder reads and writes the files of one DB.
type folder struct {
	Options
	dir string
	// temporary says that it is no real folder. See Temp.
	temporary bool
}

func (f *folder) path(name string) string { return filepath.Join(f.dir, name) }

func (f *folder) damage(name string, cause error) error { return &DamageError{f.path(name), cause} }

// open opens a file that must be there.
func (f *folder) open(name string, flag int) (file disk.File, size int64, err error) {
	if file, err = f.FS.OpenFile(f.path(name), flag, 0); errors.Is(err, fs.ErrNotExist) {
		return nil, 0, f.damage(name, errors.New("it is missing"))
	} else if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, info.Size(), nil
}

func (f *folder) create(name string) (disk.File, error) {
	if f.temporary {
		return createNameless()
	}
	return f.FS.OpenFile(f.path(name), os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
}

// writeFile makes a file with durable content. Its name is durable once the folder has been synced.
func (f *folder) writeFile(name string, data []byte) error {
	file, err := f.create(name)
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// read fills data from a file. A sector that the disk cannot read counts as damage.
func (f *folder) read(name string, file disk.File, data []byte, offset int64) error {
	_, err := file.ReadAt(data, offset)
	switch {
	case errors.Is(err, io.EOF):
		return f.damage(name, errCutShort)
	case err != nil && !errors.Is(err, fs.ErrClosed):
		return f.damage(name, err)
	}
	return err
}

// check reports whether data ends in its checksum, or does once a flipped bit has been corrected.
func (f *folder) check(name string, data []byte) bool {
	if sound(data) {
		return true
	}
	if !correct(data) {
		return false
	}
	f.Corrected(f.path(name))
	return true
}

// parse checks and unpacks a block of a file.
func (f *folder) parse(name string, data []byte) (*block, error) {
	if !f.check(name, data) {
		return nil, f.damage(name, errChecksum)
	}
	b, err := parseBlock(data)
	if err != nil {
		return nil, f.damage(name, err)
	}
	return b, nil
}
