package store_test

import (
	"bytes"
	"errors"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/brume-edge/brume/host/internal/base/disk/disktest"
	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/host/internal/state/store/storetest"
	"github.com/brume-edge/brume/internal/must"
)

// A specimen is a store's files, and what they hold.
type specimen struct {
	files map[string][]byte
	want  storetest.Model
}

// newSpecimen returns a store as a stop leaves it, or as SIGKILL does, with commits in its log.
func newSpecimen(t *testing.T, killed bool) specimen {
	s, _ := openOnTestDisk(t, t.TempDir())
	defer s.Close()
	sp := specimen{files: map[string][]byte{}}
	inLog := 0
	for w, n := newWorkload(), 0; n < 60 || inLog < 3; n++ {
		before := must.Read(t, filepath.Join(s.Path(), "manifest"))
		changes := w.Next()
		must.OK(t, s.Commit(changes))
		if sp.want, inLog = sp.want.With(changes), inLog+1; !bytes.Equal(before,
			must.Read(t, filepath.Join(s.Path(), "manifest"))) {
			inLog = 0
		}
	}
	if !killed {
		must.OK(t, s.Close())
	}
	for _, entry := range must.Get(os.ReadDir(s.Path()))(t) {
		sp.files[entry.Name()] = must.Read(t, filepath.Join(s.Path(), entry.Name()))
	}
	return sp
}

// write makes a store in dir with another content, or with nil none, for one file.
func (sp specimen) write(t *testing.T, dir, name string, content []byte) {
	must.OK(t, os.RemoveAll(dir))
	must.OK(t, os.MkdirAll(filepath.Join(dir, store.FileName), 0o700))
	files := maps.Clone(sp.files)
	if delete(files, name); content != nil {
		files[name] = content
	}
	for name, content := range files {
		must.OK(t, os.WriteFile(filepath.Join(dir, store.FileName, name), content, 0o600))
	}
}

// written returns the length of a file without the zeros at its end.
func written(file []byte) int { return len(bytes.TrimRight(file, "\x00")) }

func TestAFlippedBitCostsNothing(t *testing.T) {
	t.Parallel()
	sp, rng, dir := newSpecimen(t, true), newWorkload().Rand, t.TempDir()
	for _, name := range slices.Sorted(maps.Keys(sp.files)) {
		size := written(sp.files[name])
		for i := range 40 {
			// Heads and checksums are at the edges of pages and files.
			at := []int{rng.IntN(size), min(rng.IntN(size)&^4095+i, size-1), max(size-1-i, 0)}[i%3]
			flipped := slices.Clone(sp.files[name])
			flipped[at] ^= 1 << rng.IntN(8)
			sp.write(t, dir, name, flipped)
			if got, err := storetest.Reopen(dir); err != nil || !maps.Equal(got, sp.want) {
				t.Fatalf("with a bit of byte %d of %s flipped, it is not whole: %v", at, name, err)
			}
		}
	}
}

func TestAFlippedBitIsReported(t *testing.T) {
	sp, dir := newSpecimen(t, false), t.TempDir()
	name := slices.MaxFunc(slices.Collect(maps.Keys(sp.files)), func(a, b string) int {
		return bytes.Count([]byte(a), []byte(".table"))*len(sp.files[a]) - bytes.Count([]byte(b),
			[]byte(".table"))*len(sp.files[b])
	})
	flipped := slices.Clone(sp.files[name])
	flipped[100] ^= 4
	sp.write(t, dir, name, flipped)
	s := must.Get(store.Open(dir))(t)
	defer s.Close()
	must.Equal(t, s.Corrected(), []string{filepath.Join(s.Path(), name)})
}

// TestWorseDamageIsSeenAndSalvaged requires of each kind of damage that it either costs nothing, or
// is refused. Salvage must then account for every entry that differs, and may alter none outside the log.
func TestWorseDamageIsSeenAndSalvaged(t *testing.T) {
	t.Parallel()
	w, dir, refused := newWorkload(), t.TempDir(), 0
	for _, killed := range []bool{false, true} {
		sp := newSpecimen(t, killed)
		for _, name := range slices.Sorted(maps.Keys(sp.files)) {
			file := sp.files[name]
			damaged := [][]byte{nil, {}, file[:len(file)/2], file[:len(file)-1]}
			// Until an empty commit follows it, the last one may pass for a write that the power cut short.
			size := written(file)
			if killed && filepath.Ext(name) == ".log" {
				size = 4096
			}
			for range 6 {
				at := w.Rand.IntN(size)
				page, end := at&^4095, min(at&^4095+4096, len(file))
				damaged = append(damaged, file[:w.Rand.IntN(written(file))], file[:page],
					slices.Concat(file[:page], make([]byte, end-page), file[end:]),
					slices.Concat(file[:at], w.Value(min(9, end-at)), file[min(at+9, end):]))
			}
			for i, content := range damaged {
				sp.write(t, dir, name, content)
				got, err := storetest.Reopen(dir)
				if err == nil && maps.Equal(got, sp.want) {
					continue
				} else if !errors.As(err, new(*store.DamageError)) {
					t.Fatalf("damage %d to %s went unseen: %v", i, name, err)
				}
				refused++
				original := sp.salvage(t, dir, name, i)
				if left, _ := os.ReadFile(filepath.Join(original, name)); !bytes.Equal(left, content) {
					t.Fatalf("%s was changed", name)
				}
			}
		}
	}
	if refused < 100 {
		t.Errorf("only %d were refused", refused)
	}
}

func (sp specimen) salvage(t *testing.T, dir, name string, damage int) (original string) {
	var losses []store.Loss
	original, err := store.Disk{FS: must.Get(disktest.New(dir))(t)}.Salvage(dir,
		func(_ store.Store, found []store.Loss) error {
			losses = found
			return nil
		})
	must.OK(t, err)
	got := must.Get(storetest.Reopen(dir))(t)
	either := maps.Clone(got)
	maps.Copy(either, sp.want)
	for key := range either {
		i := slices.IndexFunc(losses, func(l store.Loss) bool { return l.Keys.Holds([]byte(key)) })
		// A removal from the backlog may be undone, as the output's cursor says too what has been delivered.
		switch backlog := key[0] == byte(store.Outbox); {
		case got[key] == sp.want[key]:
		case i < 0:
			t.Fatalf("after damage %d to %s, %q differs and is not listed", damage, name, key)
		case got[key] != "" && !losses[i].InLog && !backlog:
			t.Fatalf("after damage %d to %s, %q has an earlier value", damage, name, key)
		}
	}
	return original
}

func TestAPageOfDamageCostsLittleOfABacklog(t *testing.T) {
	t.Parallel()
	const chunks = 400
	dir, w := t.TempDir(), newWorkload()
	s := must.Get(store.Open(dir))(t)
	var changes []store.Change
	for n := range uint64(chunks) {
		changes = append(changes, store.Change{Key: storetest.ChunkKey(n), Value: w.Value(5000)})
	}
	// A rewrite leaves nothing in the log that could make up for the damage.
	must.OK(t, errors.Join(s.Rewrite(func(w *store.Loader) error { return w.Apply(changes) }), s.Close()))
	path := must.Get(filepath.Glob(filepath.Join(s.Path(), "*.table")))(t)[0]
	file := must.Read(t, path)
	clear(file[40960:][:4096])
	must.OK(t, os.WriteFile(path, file, 0o600))

	_, err := store.Open(dir)
	must.Fail(t, err, "state.db is damaged", "brume state salvage")
	must.Get(store.Disk{}.Salvage(dir, func(_ store.Store, losses []store.Loss) error {
		must.Equal(t, len(losses), 1)
		must.Equal(t, losses[0].Keys, store.Range{From: append(storetest.ChunkKey(7), 0), To: storetest.ChunkKey(9)})
		return nil
	}))(t)
	must.Equal(t, len(must.Get(storetest.Reopen(dir))(t)), chunks-1)
}

func TestADamagedStoreOfTheFirstFormatIsLeftAloneAndCanBeSalvaged(t *testing.T) {
	dir, whole := releasedStore(t)
	want := must.Get(storetest.Reopen(dir))(t)
	longest := slices.MaxFunc(slices.Collect(maps.Values(want)), func(a, b string) int { return len(a) - len(b) })
	for name, c := range map[string]struct {
		file []byte
		left int
	}{
		"empty":        {[]byte{}, 0},
		"a few bytes":  {whole[:100], 0},
		"another file": {bytes.Repeat([]byte("not a store "), 9999), 0},
		"a value":      {bytes.ReplaceAll(whole, []byte(longest), []byte("?"+longest[1:])), len(want) - 1},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			must.OK(t, os.WriteFile(filepath.Join(dir, store.FileName), c.file, 0o600))
			_, err := store.Open(dir)
			must.Fail(t, err, "state.db is damaged")
			original := must.Get(store.Disk{}.Salvage(dir, func(_ store.Store, losses []store.Loss) error {
				must.Equal(t, len(losses), 1)
				return nil
			}))(t)
			must.Equal(t, must.Read(t, original), c.file)
			must.Equal(t, len(must.Get(storetest.Reopen(dir))(t)), c.left)
		})
	}
}

func TestAnUpgradeSaysThatTheLastCommitMayBeLost(t *testing.T) {
	for _, flipped := range []int{0, 64, 4096 + 64} {
		dir, file := releasedStore(t)
		file[flipped] ^= byte(min(flipped, 1))
		must.OK(t, os.WriteFile(filepath.Join(dir, store.FileName), file, 0o600))
		var log strings.Builder
		must.OK(t, must.Get(store.Disk{Log: slog.New(slog.NewTextHandler(&log, nil))}.Open(dir))(t).Close())
		must.Equal(t, strings.Contains(log.String(), "its last commit may be lost"), flipped > 0)
	}
}

func TestAnOldStoreThatAToolHasOpenIsNotTakenForDamaged(t *testing.T) {
	t.Parallel()
	dir, _ := releasedStore(t)
	file := must.Get(os.Open(filepath.Join(dir, store.FileName)))(t)
	defer file.Close()
	must.OK(t, syscall.Flock(int(file.Fd()), syscall.LOCK_EX))
	_, err := store.Open(dir)
	must.Equal(t, errors.Is(err, store.ErrInUse), true)
}
