package pack

import (
	"bytes"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/brume-edge/brume/internal/must"
)

var update = flag.Bool("update", false, "write the golden file of the newest format")

const golden = "testdata/packed-v1"

var example = &Pack{Name: "press.toml", Text: []byte("name = \"${NAME}\"\n"), Files: map[string][]byte{
	"actor.a.wasm":    []byte("\x00asm one"),
	"actor.b.use":     []byte("\x00asm one"),
	"input.in.schema": []byte(`"string"`),
}}

func TestGolden(t *testing.T) {
	sealed := seal([]byte("a host"), example.Encode())
	if *update {
		must.OK(t, os.WriteFile(golden, sealed, 0o644))
	}
	got, err := Open(golden)
	if must.OK(t, err); !reflect.DeepEqual(got, example) {
		t.Errorf("read %+v", got)
	}
	if stored, _ := os.ReadFile(golden); !bytes.Equal(stored, sealed) {
		t.Error("the format has changed; give it a new version")
	}
	if n := bytes.Count(sealed, []byte("asm one")); n != 1 {
		t.Errorf("a module of two actors is stored %d times", n)
	}
}

func TestEveryFlipAndCutIsFound(t *testing.T) {
	whole := seal([]byte("a host"), example.Encode())
	for i := range whole {
		if _, _, err := verify(bytes.NewReader(whole), int64(i)); !errors.Is(err, errCutShort) {
			t.Errorf("cut to %d bytes: %v", i, err)
		}
		for bit := range 8 {
			file := bytes.Clone(whole)
			file[i] ^= 1 << bit
			if _, _, err := verify(bytes.NewReader(file), int64(len(file))); !errors.Is(err, errDamaged) &&
				!errors.Is(err, errCutShort) {
				t.Errorf("bit %d of byte %d: %v", bit, i, err)
			}
		}
	}
}

func TestNewerFormat(t *testing.T) {
	if _, err := Decode([]byte{version + 1}); err == nil || !strings.Contains(err.Error(), "newer Brume") {
		t.Errorf("got %v", err)
	}
}

// The test's own binary has the mark, so it serves as a host.
func TestHosts(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only binaries for Linux are hosts")
	}
	self, err := os.Executable()
	must.OK(t, err)
	plain, err := os.ReadFile(self)
	must.OK(t, err)
	if Marked() || bytes.Count(plain, mark[:markVersion]) != 1 {
		t.Fatal("a binary must have the mark once, and not set")
	}
	path := filepath.Join(t.TempDir(), "packed")
	repack := func(from string) []byte {
		host, err := ReadHost(from)
		must.OK(t, err)
		must.OK(t, example.Write(path, host))
		file, err := os.ReadFile(path)
		must.OK(t, err)
		return file
	}
	packed := repack(self)
	if !bytes.Equal(repack(path), packed) {
		t.Error("packing onto a packed file gives another file than onto its host")
	}

	at := bytes.Index(plain, mark[:markVersion])
	older := bytes.Clone(plain)
	older[at+markVersion] = 0
	for want, file := range map[string][]byte{
		"not a Brume binary":   plain[:at],
		"for Linux":            plain[1:],
		"it is cut short":      plain[:at+len(mark)],
		"missing from the end": packed[:len(plain)],
		"an older Brume":       older,
	} {
		if _, err := newHost(file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(example.Encode())
	f.Add(seal([]byte("a host"), example.Encode()))
	f.Fuzz(func(t *testing.T, data []byte) {
		if payload, size, err := verify(bytes.NewReader(data), int64(len(data))); err == nil &&
			!bytes.Equal(seal(data[:size], payload), data) {
			t.Fatal("accepted a file that packing wouldn't write")
		}
		p, err := Decode(data)
		if err != nil {
			return
		}
		if again, err := Decode(p.Encode()); err != nil || !reflect.DeepEqual(again, p) {
			t.Fatalf("%+v came back as %+v, %v", p, again, err)
		}
	})
}
