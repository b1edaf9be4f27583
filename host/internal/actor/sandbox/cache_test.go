package sandbox

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	w "github.com/brume-edge/brume/host/internal/actor/sandbox/wasmtest"
	"github.com/brume-edge/brume/internal/must"
)

func numbered(n int32) []byte { return actor(w.Const(n) + w.Drop + done).Bytes() }

func cacheDir(t *testing.T) string {
	if Interpreted() {
		t.Skip("the interpreter has no code to cache")
	}
	return t.TempDir()
}

// runCached runs a module as a new process would, and returns its log.
func runCached(t *testing.T, dir string, limit int64, wasm []byte) string {
	var log bytes.Buffer
	s := New(Options{CacheDir: dir, Log: logTo(&log)})
	s.cache.limit = limit
	m, err := s.Compile(wasm)
	if err != nil {
		t.Error(err)
		return ""
	}
	g, err := m.NewGuest(patient, &host{})
	if err == nil {
		_, err = g.Process(nil)
		g.Close()
	}
	if err != nil {
		t.Error(err)
	}
	return log.String()
}

func entryOf(dir string, wasm []byte) string {
	return filepath.Join(dir, fmt.Sprintf("v1-%x", sha256.Sum256(wasm)))
}

func codeIn(t *testing.T, dir string) (string, os.FileInfo) {
	t.Helper()
	files := filesIn(dir)
	maps.DeleteFunc(files, func(path string, _ os.FileInfo) bool {
		return strings.HasPrefix(filepath.Base(path), meteredPrefix)
	})
	for path, info := range files {
		if isCode(path) && len(files) == 2 {
			return path, info
		}
	}
	t.Fatalf("want code and a seal, not %v", files)
	return "", nil
}

func TestWarmCacheIsOnlyRead(t *testing.T) {
	dir := cacheDir(t)
	log := runCached(t, dir, maxCacheBytes, numbered(1))
	path, _ := codeIn(t, dir)
	then := time.Unix(1e9, 0)
	must.OK(t, os.Chtimes(path, then, then))
	log += runCached(t, dir, maxCacheBytes, numbered(1))
	if _, info := codeIn(t, dir); !info.ModTime().Equal(then) || log != "" {
		t.Errorf("the code was written at %v, with the log %q", info.ModTime(), log)
	}
}

func TestDamagedCacheIsMended(t *testing.T) {
	dir := cacheDir(t)
	runCached(t, dir, maxCacheBytes, numbered(1))
	path, _ := codeIn(t, dir)
	sound, err := os.ReadFile(path)
	must.OK(t, err)
	damages := [][]byte{nil, sound[:len(sound)/2]}
	for at := 0; at < 64; at += 5 { // the header and the offsets, which wazero doesn't check
		flipped := bytes.Clone(sound)
		flipped[at] ^= 0x40
		damages = append(damages, flipped)
	}
	for _, damaged := range damages {
		must.OK(t, os.WriteFile(path, damaged, 0o600))
		if log := runCached(t, dir, maxCacheBytes, numbered(1)); strings.Count(log, "is damaged") != 1 {
			t.Errorf("the log is %q", log)
		}
		if log := runCached(t, dir, maxCacheBytes, numbered(1)); log != "" {
			t.Errorf("the next log is %q", log)
		}
	}
}

func TestADamagedRewriteIsMended(t *testing.T) {
	if meteredName() == "" {
		t.Skip("rewritten modules are not cached on this system")
	}
	dir := cacheDir(t)
	runCached(t, dir, maxCacheBytes, numbered(1))
	path := filepath.Join(entryOf(dir, numbered(1)), meteredName())
	sound, err := os.ReadFile(path)
	must.OK(t, err)
	must.OK(t, os.WriteFile(path, numbered(1), 0o600))
	log := runCached(t, dir, maxCacheBytes, numbered(1))
	if mended, _ := os.ReadFile(path); !strings.Contains(log, "is damaged") || !bytes.Equal(mended, sound) {
		t.Errorf("an unmetered module was taken from the cache, with the log %q", log)
	}
}

func TestUnusableCacheOnlyWarns(t *testing.T) {
	file := filepath.Join(cacheDir(t), "file")
	must.OK(t, os.WriteFile(file, nil, 0o600))
	if log := runCached(t, file, maxCacheBytes, numbered(1)); !strings.Contains(log, "can't be cached") {
		t.Errorf("the log is %q", log)
	}
}

func TestInvalidModuleLeavesNoTrace(t *testing.T) {
	dir := cacheDir(t)
	var log bytes.Buffer
	_, err := New(Options{CacheDir: dir, Log: logTo(&log)}).Compile(actor(w.Add).Bytes())
	must.Fail(t, err, "not valid")
	if entries, _ := os.ReadDir(dir); len(entries) > 0 || log.Len() > 0 {
		t.Errorf("it left %v and the log %q", entries, &log)
	}
}

func TestCacheIsShared(t *testing.T) {
	dir := cacheDir(t)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for n := range int32(10) {
				runCached(t, dir, 1, numbered(n%3)) // each removes the others' entries
			}
		})
	}
	wg.Wait()
}

func TestCacheDropsWhatWasUsedLongestAgo(t *testing.T) {
	dir := cacheDir(t)
	other := filepath.Join(dir, "v1-notes")
	must.OK(t, os.Mkdir(other, 0o700))
	for n := range int32(2) {
		runCached(t, dir, maxCacheBytes, numbered(n))
		then := time.Unix(1e9+int64(n), 0)
		must.OK(t, os.Chtimes(entryOf(dir, numbered(n)), then, then))
	}
	limit := sizeOf(dir) * 5 / 4
	runCached(t, dir, limit, numbered(0))
	runCached(t, dir, limit, numbered(2))
	for path, want := range map[string]bool{
		other: true, entryOf(dir, numbered(0)): true, entryOf(dir, numbered(1)): false, entryOf(dir, numbered(2)): true,
	} {
		if _, err := os.Stat(path); (err == nil) != want {
			t.Errorf("%s: %v; want it kept: %v", path, err, want)
		}
	}
}

func BenchmarkCompileGo(b *testing.B) {
	wasm, dir := w.Go(b, "./testdata/guest", "-buildmode=c-shared"), b.TempDir()
	load := func(b *testing.B, dir string) {
		if _, err := New(Options{CacheDir: dir}).Compile(wasm); err != nil {
			b.Fatal(err)
		}
	}
	load(b, dir)
	for name, dir := range map[string]string{"cold": "", "warm": dir} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				load(b, dir)
			}
		})
	}
}

func TestCompileInMemoryWritesNothing(t *testing.T) {
	dir := t.TempDir()
	s, wasm := New(Options{CacheDir: dir}), actor(done).Bytes()
	m, err := s.CompileInMemory(wasm)
	if again, _ := s.Compile(wasm); err != nil || again != m || len(filesIn(dir)) > 0 {
		t.Errorf("got the modules %p and %p, the files %v and %v", m, again, filesIn(dir), err)
	}
}
