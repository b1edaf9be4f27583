package lsm

import (
	"crypto/rand"
	"os"
	"slices"
)

// On a full disk, a queue can shrink only if the removals can be committed and a manifest written. The reserve is
// a file that is deleted to make room for those.
const reserveName = "reserve"

// keepReserve makes the reserve once a queue has a table, if there is room.
func (f *folder) keepReserve(tables []*table) {
	size := f.Buffer / 8
	queued := slices.ContainsFunc(tables, func(t *table) bool {
		_, queue := f.Family(t.last)
		return queue && t.size >= size/4
	})
	if info, err := os.Stat(f.path(reserveName)); f.temporary || !queued || err == nil && info.Size() == size {
		return
	}
	filling := make([]byte, size)
	rand.Read(filling) // Zeros would take no room where the file system compresses.
	if f.writeFile(reserveName, filling) != nil {
		_ = f.dropReserve()
	}
}

func (f *folder) dropReserve() error { return f.FS.RemoveAll(f.path(reserveName)) }
