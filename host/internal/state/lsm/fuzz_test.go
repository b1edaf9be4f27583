package lsm

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/brume-edge/brume/internal/must"
)

// FuzzDamagedFolder writes over a part of one file, and may cut it there. The folder must then be whole or refused,
// and Salvage must make nothing up and account for all that is missing.
func FuzzDamagedFolder(f *testing.F) {
	db, _ := newDB(f)
	must.OK(f, errors.Join(
		db.Commit(noise("a", 300, 50)), db.Commit(noise("q", 5, 3000)), db.flushNow(),
		db.Commit(noise("b", 80, 1000)), db.Commit(noise("c", 2, 9)),
	))
	// Damage to the last commit passes for a power cut, so that one is empty, and a patch is shorter than a page.
	db.seal()
	want := must.Get(content(db))(f)
	db.Abandon()
	files := must.Get(os.ReadDir(db.dir))(f)
	for file := range uint8(len(files)) {
		f.Add(file, uint32(0), []byte{}, true)
		f.Add(file, uint32(pageSize+7), []byte{}, true)
		f.Add(file, uint32(0), make([]byte, pageSize/2), false)
		f.Add(file, uint32(len(blockMark)+1), []byte{0xff, 0xff, 0xff, 0x7f}, false)
		f.Add(file, uint32(pageSize), []byte(blockMark+"d\x15\x00\x00\x00"), false)
	}
	f.Fuzz(func(t *testing.T, file uint8, offset uint32, patch []byte, cut bool) {
		damaged := &folder{dir: t.TempDir()}
		must.OK(t, os.CopyFS(damaged.dir, os.DirFS(db.dir)))
		path := filepath.Join(damaged.dir, files[int(file)%len(files)].Name())
		data := must.Read(t, path)
		end := int(offset % uint32(len(data)))
		if end += copy(data[end:], patch[:min(len(patch), pageSize/2)]); cut {
			data = data[:end]
		}
		must.OK(t, os.WriteFile(path, data, 0o600))
		damaged.Options, _ = onTestDisk(t, damaged.dir)

		opened, err := Open(damaged.dir, damaged.Options)
		if err == nil {
			got, failure := content(opened)
			if failure == nil && !maps.Equal(got, want) {
				t.Fatal("the damage went unseen")
			}
			err = errors.Join(failure, opened.Verify())
			opened.Abandon()
		}
		if err != nil && !errors.As(err, new(*DamageError)) {
			t.Fatal(err)
		}
		got, losses := salvaged(t, damaged)
		for key, value := range want {
			listed := slices.ContainsFunc(losses, func(l Loss) bool { return l.Keys.Holds([]byte(key)) })
			if got[key] != value && (got[key] != "" || !listed) {
				t.Fatalf("%s is altered, or is gone and not listed", key)
			}
			delete(got, key)
		}
		must.Equal(t, len(got), 0)
	})
}
