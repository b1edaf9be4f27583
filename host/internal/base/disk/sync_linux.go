package disk

import (
	"io/fs"
	"syscall"
)

// Sync leaves the file's times out, which spares the disk a write of its journal.
func (f file) Sync() error {
	for {
		switch err := syscall.Fdatasync(int(f.Fd())); err {
		case nil:
			return nil
		case syscall.EINTR:
		default:
			return &fs.PathError{Op: "sync", Path: f.Name(), Err: err}
		}
	}
}
