package store_test

import (
	"compress/gzip"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/brume-edge/brume/host/internal/base/disk"
	"github.com/brume-edge/brume/host/internal/base/disk/disktest"
	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/host/internal/state/store/storetest"
	"github.com/brume-edge/brume/internal/must"
)

func newWorkload() *storetest.Workload { return &storetest.Workload{Rand: rand.New(rand.NewPCG(1, 1))} }

func openOnTestDisk(t *testing.T, dir string) (*store.Local, *disktest.Disk) {
	d := must.Get(disktest.New(dir))(t)
	return must.Get(store.Disk{FS: d, Buffer: storetest.Buffer}.Open(dir))(t), d
}

func TestNoPowerCutLosesACommit(t *testing.T) {
	t.Parallel()
	cuts := 0
	for seed := range disktest.Seeds {
		cuts += must.Get(storetest.CutPower(seed, 3, 40, t.TempDir()))(t)
	}
	t.Log(cuts, "cuts")
}

// releasedStore returns a folder with a store of the first format.
func releasedStore(t *testing.T) (dir string, file []byte) {
	packed := must.Get(os.Open("../../../../e2e/testdata/golden/v1.db.gz"))(t)
	defer packed.Close()
	dir, file = t.TempDir(), must.Get(io.ReadAll(must.Get(gzip.NewReader(packed))(t)))(t)
	must.OK(t, os.WriteFile(filepath.Join(dir, store.FileName), file, 0o600))
	return dir, file
}

func TestNoPowerCutHarmsAnUpgrade(t *testing.T) {
	t.Parallel()
	dir, file := releasedStore(t)
	s, d := openOnTestDisk(t, dir)
	want := must.Get(storetest.Content(s))(t)
	must.OK(t, s.Close())
	if len(want) < 10 {
		t.Fatalf("it has only %d entries", len(want))
	}
	for seed := range disktest.Seeds {
		for _, cut := range d.Cuts(0, rand.New(rand.NewPCG(seed, 0)), t.TempDir()) {
			must.Equal(t, store.Exists(cut), true)
			must.Equal(t, must.Get(storetest.Reopen(cut))(t), want)
			must.Equal(t, must.Read(t, filepath.Join(cut, store.FileName+".v1")), file)
		}
	}
}

func TestAFailingDiskEndsTheCommits(t *testing.T) {
	t.Parallel()
	for failing := 1; failing < 150; failing += 3 {
		dir := t.TempDir()
		s, d := openOnTestDisk(t, dir)
		calls := 0
		d.Fail = func(c disktest.Call) error {
			// Nothing depends on the reserve, or on making a log file shorter.
			if calls++; calls >= failing && filepath.Base(c.Path) != "reserve" && c.Kind != disktest.Truncate {
				d.Fail = nil
				return syscall.EIO
			}
			return nil
		}
		var acknowledged, next storetest.Model
		var err error
		for w, left := newWorkload(), 100; err == nil && left > 0; left-- {
			changes := w.Next()
			acknowledged, next = next, next.With(changes)
			err = s.Commit(changes)
		}
		// A sync that succeeds after one that failed says nothing of what that one was to write.
		must.Equal(t, errors.Is(err, store.ErrFailed), true)
		must.Equal(t, errors.Is(s.Commit(newWorkload().Next()), store.ErrFailed), true)
		must.OK(t, s.Close())
		if got := must.Get(storetest.Reopen(dir))(t); !maps.Equal(got, acknowledged) && !maps.Equal(got, next) {
			t.Fatalf("after a failure at call %d, it holds neither of the last two commits", failing)
		}
	}
}

// used returns the space that a store takes on the disk.
func used(t *testing.T, s *store.Local) (size int64) {
	for _, entry := range must.Get(os.ReadDir(s.Path()))(t) {
		size += must.Get(entry.Info())(t).Sys().(*syscall.Stat_t).Blocks * 512
	}
	return size
}

func TestABacklogThatFillsTheDiskDrainsAndGivesItsSpaceBack(t *testing.T) {
	t.Parallel()
	const capacity, buffer = 24 << 20, 1 << 20
	dir, w := t.TempDir(), newWorkload()
	d := must.Get(disktest.New(dir))(t)
	s := must.Get(store.Disk{FS: d, Buffer: buffer}.Open(dir))(t)
	defer s.Close()
	d.Fail = func(c disktest.Call) error {
		if c.Kind == disktest.Write && used(t, s)+int64(len(c.Data)) > capacity {
			return syscall.ENOSPC
		}
		return nil
	}
	var err error
	var chunks uint64
	for ; err == nil; chunks++ {
		err = s.Commit([]store.Change{{Key: storetest.ChunkKey(chunks), Value: w.Value(64 << 10)}})
	}
	must.Equal(t, disk.IsFull(err), true)
	must.Fail(t, err, "make room")
	if held := int64(chunks) << 16; held < capacity*8/10 {
		t.Errorf("the disk was full with a backlog of %d bytes", held)
	}
	// Something else takes what is left.
	must.OK(t, os.WriteFile(filepath.Join(s.Path(), "other"), w.Value(int(max(capacity-used(t, s), 0))), 0o600))
	for n := range chunks {
		must.OK(t, s.Commit([]store.Change{{Key: storetest.ChunkKey(n)}}))
	}
	must.OK(t, os.Remove(filepath.Join(s.Path(), "other")))
	if left := used(t, s); left > 3*buffer {
		t.Errorf("the empty store takes %d bytes", left)
	}
	must.OK(t, s.Commit(w.Next()))
}
