package savepoint

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/brume-edge/brume/host/internal/base/disk"
	"github.com/brume-edge/brume/host/internal/base/disk/disktest"
	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/internal/must"
)

func TestAPowerCutLeavesAWholeSavepoint(t *testing.T) {
	noise := make([]byte, 100<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	entries := []store.Change{{Key: []byte("k"), Value: noise}, {Key: []byte("l"), Value: noise[:999]}}
	old, fresh := written(t, sample), written(t, entries)
	for name, write := range map[string]func(disk.FS, string) error{
		"written": func(fsys disk.FS, path string) error {
			return replaceFile(fsys, path, func(w io.Writer) error { return Write(w, holding(t, entries)) })
		},
		"copied": func(fsys disk.FS, path string) error { return copyFile(fsys, path, bytes.NewReader(fresh)) },
	} {
		// Each call fails in turn, until the savepoint is written without reaching the one that does.
		for failing, done := 0, false; !done; failing++ {
			dir, fault := t.TempDir(), []error{syscall.ENOSPC, syscall.EIO}[failing%2]
			must.OK(t, os.WriteFile(filepath.Join(dir, "p.savepoint"), old, 0o600))
			d := must.Get(disktest.New(dir))(t)
			d.FailOnce(failing, fault)
			err := write(d, filepath.Join(dir, "p.savepoint"))
			if done = err == nil; done && failing < d.Calls() || !done && !errors.Is(err, fault) {
				t.Fatalf("%s while call %d fails: %v", name, failing, err)
			}
			must.Equal(t, len(must.Get(os.ReadDir(dir))(t)), 1)
			for seed := range disktest.Seeds {
				for call, cut := range d.Cuts(0, rand.New(rand.NewPCG(seed, uint64(failing))), t.TempDir()) {
					got := must.Read(t, filepath.Join(cut, "p.savepoint"))
					if !bytes.Equal(got, fresh) && (done && call == d.Calls() || !bytes.Equal(got, old)) {
						t.Fatalf("%s while call %d fails: seed %d, cut before call %d", name, failing, seed, call)
					}
				}
			}
		}
	}
}
