package lsm

import (
	"os"

	"github.com/brume-edge/brume/host/internal/base/disk"
)

// Temp returns a DB that ends with the process. It has no log and no manifest, and touches no disk before its buffer
// is full. Its tables are files with no names in the system's temporary folder; if there is no room, memory has to do.
func Temp(o Options) *DB {
	f := &folder{Options: o, temporary: true}
	return &DB{folder: f, log: &log{folder: f}, unlogged: true, current: view{tableSet: newTableSet(nil)}}
}

// A namelessFile need not outlast anything, so it is never synced.
type namelessFile struct{ *os.File }

func (namelessFile) Sync() error { return nil }

func createNameless() (disk.File, error) {
	file, err := os.CreateTemp("", "brume-")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(file.Name()) // At worst it stays.
	return namelessFile{file}, nil
}
