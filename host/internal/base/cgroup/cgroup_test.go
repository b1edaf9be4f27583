package cgroup

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/brume-edge/brume/internal/must"
)

// machine reads a fixture, in which each file follows a line of "-- NAME".
func machine(t testing.TB, name string) fstest.MapFS {
	text, err := os.ReadFile(filepath.Join("testdata", name+".txt"))
	must.OK(t, err)
	files := fstest.MapFS{}
	for _, part := range strings.Split(string(text), "\n-- ")[1:] {
		name, content, _ := strings.Cut(part, "\n")
		files[name] = &fstest.MapFile{Data: []byte(content + "\n")}
	}
	return files
}

func TestMemoryLimit(t *testing.T) {
	for name, want := range map[string]int64{
		"v2-service": 256 << 20, "v2-slice": 200 << 20, "v2-high": 100 << 20, "v2-container": 128 << 20,
		"v2-outside": 0, "v2-none": 0,
		"v1-container": 96 << 20, "v1-hybrid": 300 << 20, "v1-none": 0,
	} {
		if got := memoryLimit(machine(t, name)); got != want {
			t.Errorf("%s: got %d, want %d", name, got, want)
		}
	}
	if got := memoryLimit(fstest.MapFS{}); got != 0 {
		t.Errorf("with no /proc: got %d", got)
	}
}

func FuzzMemoryLimit(f *testing.F) {
	files := machine(f, "v1-hybrid")
	f.Add(files["proc/self/cgroup"].Data, files["proc/self/mountinfo"].Data)
	f.Add([]byte("0::a/../..\n:\n"), []byte("1 2 3 a . - cgroup2 x\n - \n"))
	f.Fuzz(func(t *testing.T, cgroup, mountinfo []byte) {
		files["proc/self/cgroup"].Data, files["proc/self/mountinfo"].Data = cgroup, mountinfo
		if got := memoryLimit(files); got != 0 && got != 300<<20 {
			t.Errorf("got %d, which no file holds", got)
		}
	})
}
