package lsm

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/brume-edge/brume/host/internal/base/disk/disktest"
	"github.com/brume-edge/brume/internal/must"
)

// onTestDisk returns options for what is in root. Keys that start with q are a queue.
func onTestDisk(t testing.TB, root string) (Options, *disktest.Disk) {
	d := must.Get(disktest.New(root))(t)
	return Options{
		FS: d, Inline: true, Buffer: 1 << 20, Corrected: func(string) {},
		Family: func(key []byte) ([]byte, bool) { return key[:min(len(key), 1)], bytes.HasPrefix(key, []byte("q")) },
	}, d
}

func newDB(t testing.TB) (*DB, *disktest.Disk) {
	root := t.TempDir()
	o, d := onTestDisk(t, root)
	must.OK(t, must.Get(Create(filepath.Join(root, "db"), o))(t).Close())
	db := must.Get(Open(filepath.Join(root, "db"), o))(t)
	t.Cleanup(db.Abandon)
	return db, d
}

// noise returns changes to n keys, with values that do not compress.
func noise(prefix string, n, size int) (changes []Change) {
	source := rand.NewChaCha8([32]byte{byte(n)})
	for i := range n {
		c := Change{fmt.Appendf(nil, "%s%04d", prefix, i), make([]byte, size)}
		_, _ = source.Read(c.Value)
		changes = append(changes, c)
	}
	return changes
}

func content(db *DB) (map[string]string, error) {
	all := map[string]string{}
	return all, db.Scan(Range{}, func(key, value []byte) bool {
		all[string(key)] = string(value)
		return true
	})
}

// salvaged returns what Salvage finds in a folder.
func salvaged(t testing.TB, from *folder) (map[string]string, []Loss) {
	root := t.TempDir()
	o, _ := onTestDisk(t, root)
	to := must.Get(Create(filepath.Join(root, "db"), o))(t)
	defer to.Abandon()
	losses := must.Get(Salvage(from.dir, from.Options, to))(t)
	return must.Get(content(to))(t), losses
}

func edit(t testing.TB, path string, change func(file []byte)) {
	file := must.Read(t, path)
	change(file)
	must.OK(t, os.WriteFile(path, file, 0o600))
}

// A file system that copies on write can be too full to remove a file.
func TestATableThatCannotBeRemovedUndoesNoFlush(t *testing.T) {
	db, d := newDB(t)
	must.OK(t, errors.Join(db.Commit(noise("a", 1, 9)), db.Commit(noise("q", 1, 9)), db.flushNow()))
	d.Fail = func(c disktest.Call) error {
		if c.Kind == disktest.Remove && filepath.Base(c.Path) == "3-1.table" {
			return syscall.ENOSPC
		}
		return nil
	}
	must.OK(t, db.Commit(append(noise("a", 2, 9), Change{Key: []byte("q0000")})))
	want := must.Get(content(db))(t)
	must.OK(t, db.flushNow())
	must.Equal(t, must.Get(content(db))(t), want)
}

func TestACutWithinTheFirstHeadOfTheLogIsSeen(t *testing.T) {
	db, _ := newDB(t)
	must.OK(t, errors.Join(db.Commit(noise("a", 1, 9)), db.Commit(noise("b", 3, pageSize))))
	db.stored.file = 1 // As after a flush that found the disk full, the next does not turn the log.
	must.OK(t, errors.Join(db.flushNow(), db.Commit(noise("c", 1, 9))))
	db.Abandon()
	must.OK(t, os.Truncate(db.path(logNames[0]), db.stored.offset+1))
	_, err := Open(db.dir, db.Options)
	must.Fail(t, err, "cut short")
}

func TestSalvagePassesOverACommitThatAPowerCutTore(t *testing.T) {
	db, _ := newDB(t)
	must.OK(t, db.Commit(noise("a", 1, 9)))
	db.log.turn()
	must.OK(t, db.Commit(noise("torn", 100, 1000)))
	db.Abandon()
	edit(t, db.path(logNames[1]), func(file []byte) { clear(file[pageSize:][:pageSize]) })

	db = must.Get(Open(db.dir, db.Options))(t)
	must.OK(t, errors.Join(db.Commit(noise("b", 1, 9)), db.Commit(noise("c", 1, 9))))
	want := must.Get(content(db))(t)
	db.Abandon()
	got, losses := salvaged(t, db.folder)
	must.Equal(t, len(losses), 0)
	must.Equal(t, got, want)
}

func TestSalvageWithNoManifestKeepsWhatAFlushHadNotWritten(t *testing.T) {
	db, d := newDB(t)
	must.OK(t, errors.Join(db.Commit(noise("a", 1, 9)), db.Commit(noise("b", 1, 9))))
	want := must.Get(content(db))(t)
	d.Fail = func(c disktest.Call) error {
		if c.Kind == disktest.Remove || filepath.Base(c.Path) == "3-1.table" {
			return syscall.EIO
		}
		return nil
	}
	must.Fail(t, db.flushNow())
	must.OK(t, os.Remove(db.path(manifestName)))
	got, _ := salvaged(t, db.folder)
	must.Equal(t, got, want)
}

func TestSalvageCorrectsABitInEachOfTwoNeighbours(t *testing.T) {
	db, _ := newDB(t)
	must.OK(t, db.Commit(noise("a", 4, blockSize)))
	want := must.Get(content(db))(t)
	must.OK(t, errors.Join(db.flushNow(), db.Close(), os.Remove(db.path(logNames[0]))))
	edit(t, db.path("2-0.table"), func(file []byte) {
		file[100], file[blockSize+200] = file[100]^1, file[blockSize+200]^1
	})
	got, _ := salvaged(t, db.folder)
	must.Equal(t, len(got), len(want))
}

func TestSalvageRestoresFromTheLogWhatATableHasLost(t *testing.T) {
	db, _ := newDB(t)
	must.OK(t, errors.Join(db.Commit(noise("a", 1, 9)), db.Commit(noise("a", 1, 20))))
	want := must.Get(content(db))(t)
	must.OK(t, errors.Join(db.flushNow(), db.Close(), os.Remove(db.path("3-0.table"))))
	got, losses := salvaged(t, db.folder)
	must.Equal(t, len(losses), 0)
	must.Equal(t, got, want)
}
