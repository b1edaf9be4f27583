package savepoint

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/internal/must"
)

var sample = []store.Change{
	{Key: []byte("a\x00"), Value: []byte{1}},
	{Key: []byte("m"), Value: []byte("\x01{}")},
	{Key: []byte("\xff\xff"), Value: bytes.Repeat([]byte{0}, 40)},
}

func holding(t *testing.T, entries []store.Change) store.Reader {
	s := store.NewMemory()
	must.OK(t, s.Commit(entries))
	return s
}

func written(t *testing.T, entries []store.Change) []byte {
	var out bytes.Buffer
	must.OK(t, Write(&out, holding(t, entries)))
	return out.Bytes()
}

func entriesOf(data []byte) (all []store.Change, err error) {
	err = Read(bytes.NewReader(data), func(key, value []byte) error {
		all = append(all, store.Change{Key: bytes.Clone(key), Value: bytes.Clone(value)})
		return nil
	})
	return all, err
}

func TestRoundTrip(t *testing.T) {
	large := []store.Change{{Key: []byte("k"), Value: bytes.Repeat([]byte("large"), 100_000)}}
	for _, want := range [][]store.Change{nil, sample, large} {
		if got, err := entriesOf(written(t, want)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %d entries (%v), want the %d written", len(got), err, len(want))
		}
	}
}

func TestEveryCutAndFlippedBitIsRefused(t *testing.T) {
	data := written(t, sample)
	for i := range data {
		want := ErrCut
		if i <= len(magic) {
			want = ErrNotOne
		}
		if _, err := entriesOf(data[:i]); !errors.Is(err, want) {
			t.Errorf("cut at %d: %v, want %v", i, err, want)
		}
		for bit := range 8 {
			data[i] ^= 1 << bit
			if _, err := entriesOf(data); err == nil || i > len(magic) && !errors.Is(err, ErrDamaged) {
				t.Errorf("byte %d, bit %d: %v", i, bit, err)
			}
			data[i] ^= 1 << bit
		}
	}
	if _, err := entriesOf(append(data, 0)); !errors.Is(err, ErrDamaged) {
		t.Errorf("with a byte too many: %v", err)
	}
	data[0] = 2
	if _, err := entriesOf(data); err == nil || !strings.Contains(err.Error(), "newer Brume") {
		t.Errorf("version 2: %v", err)
	}
}

type failingStore struct{ store.Reader }

func (failingStore) Scan(store.Range, func(key, value []byte) bool) error { return io.ErrNoProgress }

func TestWriteFileReplacesOnlyASavepointAndOnlyWhole(t *testing.T) {
	dir := t.TempDir()
	path, other := filepath.Join(dir, "p.savepoint"), filepath.Join(dir, "p.toml")
	must.OK(t, errors.Join(WriteFile(path, holding(t, nil)), WriteFile(path, holding(t, sample)),
		os.WriteFile(other, []byte("mine"), 0o600)))
	if err := WriteFile(path, failingStore{}); !errors.Is(err, io.ErrNoProgress) {
		t.Errorf("from a failing store: %v", err)
	}
	if err := WriteFile(other, holding(t, sample)); err == nil {
		t.Error("another file was overwritten")
	}
	data, _ := os.ReadFile(path)
	if files, _ := os.ReadDir(dir); len(files) != 2 || !bytes.Equal(data, written(t, sample)) {
		t.Errorf("the folder has %v, and the savepoint %q", files, data)
	}
}
