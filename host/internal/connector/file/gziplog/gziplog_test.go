package gziplog

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/base/disk"
	"github.com/brume-edge/brume/host/internal/base/disk/disktest"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

// open opens the file f.gz in a folder, on a disk that really syncs nothing.
func open(t *testing.T, dir string) (*disktest.Disk, disk.File) {
	d := must.Get(disktest.New(dir))(t)
	d.NoGarbage = true
	f := must.Get(d.OpenFile(filepath.Join(dir, "f.gz"), os.O_RDWR|os.O_CREATE, 0o666))(t)
	t.Cleanup(func() { f.Close() })
	must.OK(t, d.SyncDir(dir))
	return d, f
}

func unzip(t *testing.T, dir string) string {
	t.Helper()
	return string(must.Get(exec.Command(rig.Need(t, "gzip"), "-dc", filepath.Join(dir, "f.gz")).Output())(t))
}

func TestSingleRecordsAreCompressed(t *testing.T) {
	dir, rng, want := t.TempDir(), rand.New(rand.NewPCG(1, 0)), ""
	_, f := open(t, dir)
	var l Log
	for i := range 1000 {
		line := fmt.Sprintf(`{"key":"press-1","start":"2024-05-01T%02d:%02d:00Z","n":60,"temp":%.1f}`+"\n",
			i/60, i%60, 70+rng.Float64())
		if must.OK(t, l.Append(f, []byte(line))); i%100 == 0 {
			l = must.Get(Load(f))(t)
		}
		want += line
	}
	must.Equal(t, unzip(t, dir), want)
	if l.end > l.size/3 {
		t.Errorf("%d bytes take %d", l.size, l.end)
	}
}

func TestAPowerCutLeavesWholeAppends(t *testing.T) {
	for seed := range disktest.Seeds {
		dir, rng := t.TempDir(), rand.New(rand.NewPCG(seed, 0))
		d, f := open(t, dir)
		var l Log
		var all []byte
		// done has the disk's calls after each append, and ends the size.
		done, ends := []int{0}, []int{0}
		for i := range 16 {
			for range rng.IntN(200) + 1 {
				all = fmt.Appendln(all, rng.Uint64())
			}
			if i%4 == 2 {
				all = append(all, make([]byte, memberSize)...)
			}
			must.OK(t, l.Append(f, all[l.size:]))
			done, ends = append(done, d.Calls()), append(ends, len(all))
		}
		must.Equal(t, unzip(t, dir), string(all))
		for range 3 {
			for call, cut := range d.Cuts(done[1], rng, t.TempDir()) {
				_, f := open(t, cut)
				l, synced := must.Get(Load(f))(t), 0
				for synced+1 < len(done) && done[synced+1] <= call {
					synced++
				}
				size := int(l.Size())
				if size != ends[synced] && size != ends[min(synced+1, len(ends)-1)] {
					t.Fatalf("seed %d, cut before call %d: %d bytes, and %d were synced",
						seed, call, size, ends[synced])
				}
				must.OK(t, l.Append(f, []byte("more")))
				l, from := must.Get(Load(f))(t), rng.IntN(size)
				got := must.Get(io.ReadAll(must.Get(l.Reader(f, int64(from)))(t)))(t)
				if !bytes.Equal(got, append(all[from:size:size], "more"...)) {
					t.Fatalf("seed %d, cut before call %d: the content differs", seed, call)
				}
			}
		}
	}
}

func TestAStoredFileIsContinued(t *testing.T) {
	dir := t.TempDir()
	must.OK(t, os.WriteFile(filepath.Join(dir, "f.gz"), must.Read(t, "testdata/v1.gz"), 0o666))
	_, f := open(t, dir)
	l := must.Get(Load(f))(t)
	must.OK(t, l.Append(f, []byte("three\n")))
	must.Equal(t, unzip(t, dir), "one\ntwo\nthree\n")
	must.Equal(t, len(l.members), 1)
}

func TestOtherDamageIsLeftAsItIs(t *testing.T) {
	sound := string(must.Read(t, "testdata/v1.gz"))
	for _, content := range []string{
		"plain text", "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03cut short",
		strings.Replace(sound, "one", "eno", 1), "\x00\x00\x00" + sound,
	} {
		dir := t.TempDir()
		must.OK(t, os.WriteFile(filepath.Join(dir, "f.gz"), []byte(content), 0o666))
		_, f := open(t, dir)
		_, err := Load(f)
		must.Fail(t, err, "not whole gzip", "move it away")
		must.Equal(t, string(must.Read(t, filepath.Join(dir, "f.gz"))), content)
	}
}

func TestAnAppendWhoseLastBytesAreStaleIsRemoved(t *testing.T) {
	dir := t.TempDir()
	torn := bytes.Replace(must.Read(t, "testdata/v1.gz"), []byte("two\n\x00"), []byte("two\n\x01"), 1)
	must.OK(t, os.WriteFile(filepath.Join(dir, "f.gz"), torn, 0o666))
	_, f := open(t, dir)
	must.Get(Load(f))(t)
	must.Equal(t, unzip(t, dir), "one\n")
}
