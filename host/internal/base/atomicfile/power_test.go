package atomicfile

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/brume-edge/brume/host/internal/base/disk"
	"github.com/brume-edge/brume/host/internal/base/disk/disktest"
	"github.com/brume-edge/brume/internal/must"
)

func TestAPowerCutLeavesTheOldContentOrTheNew(t *testing.T) {
	const absent = "no file"
	fresh := strings.Repeat("new ", 700)
	for old, write := range map[string]func(disk.FS, string) error{
		absent: func(fsys disk.FS, path string) error { return create(fsys, path, []byte(fresh), 0o600) },
		"old":  func(fsys disk.FS, path string) error { return Stream(fsys, path, 0o600, writing([]byte(fresh))) },
	} {
		// Each call fails in turn, and at last none does.
		for failing := range 8 {
			dir := t.TempDir()
			if old != absent {
				must.OK(t, os.WriteFile(filepath.Join(dir, "file"), []byte(old), 0o600))
			}
			d := must.Get(disktest.New(dir))(t)
			d.FailOnce(failing, syscall.EIO)
			err := write(d, filepath.Join(dir, "file"))
			if failing == 7 {
				must.OK(t, err)
			}
			for seed := range disktest.Seeds {
				rng, scratch := rand.New(rand.NewPCG(seed, uint64(failing))), t.TempDir()
				for range 10 {
					for call, cut := range d.Cuts(0, rng, scratch) {
						got, missing := os.ReadFile(filepath.Join(cut, "file"))
						if missing != nil {
							got = []byte(absent)
						}
						if done := err == nil && call == d.Calls(); string(got) != fresh &&
							(done || string(got) != old) {
							t.Fatalf("seed %d, call %d fails, cut before call %d: %.20q", seed, failing, call, got)
						}
					}
				}
			}
		}
	}
}
