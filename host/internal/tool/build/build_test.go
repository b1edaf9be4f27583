package build

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

const checkout = "../../../.."

type files map[string]string

// project writes a folder outside the checkout. With an sdk, that is copied to brume/.
func project(t *testing.T, sdk string, sources files) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "my actor")
	err := os.Mkdir(dir, 0o755)
	if sdk != "" {
		err = errors.Join(err, os.CopyFS(filepath.Join(dir, "brume"), os.DirFS(filepath.Join(checkout, "sdk", sdk))))
	}
	for name, text := range sources {
		path := filepath.Join(dir, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644))
	}
	must.OK(t, err)
	return dir
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	must.OK(t, err)
	return string(text)
}

// compileOrSkip builds, and gives up on the test if a toolchain is missing.
func compileOrSkip(t *testing.T, dir, out string) error {
	t.Helper()
	err := Module(t.Context(), dir, out, nil)
	if missing, ok := errors.AsType[*MissingError](err); ok {
		rig.Missing(t, missing.Error())
	}
	return err
}

func listing(t *testing.T, dir string) (names []string) {
	t.Helper()
	if err := fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, err error) error {
		names = append(names, name)
		return err
	}); err != nil {
		t.Fatal(err)
	}
	return names
}

const cargoToml = `[package]
name = "my-actor"
edition = "2021"
version = "0.1.0"
`

func TestProjectsOutsideTheCheckout(t *testing.T) {
	root, err := filepath.Abs(checkout)
	must.OK(t, err)
	// The module graph is the checkout's, so its sums are too.
	goMod := strings.Replace(read(t, root, "go.mod"), "module github.com/brume-edge/brume",
		"module example.com/mine", 1) +
		"\nrequire github.com/brume-edge/brume v0.0.0\nreplace github.com/brume-edge/brume => \"" + root + "\"\n"
	for language, dir := range map[string]string{
		"go": project(t, "", files{
			"go.mod": goMod, "go.sum": read(t, root, "go.sum"),
			"actor.go": read(t, root, "sdk/conformance/go/conformance.go"),
		}),
		"c": project(t, "c", files{"-actor.c": read(t, root, "sdk/c/examples/overheat/overheat.c")}),
		"rust": project(t, "rust", files{
			"Cargo.toml": cargoToml +
				"[lib]\ncrate-type = [\"cdylib\"]\n[dependencies]\nbrume = { path = \"brume\" }\n",
			"src/lib.rs": read(t, root, "sdk/rust/examples/overheat/src/lib.rs"),
		}),
	} {
		t.Run(language, func(t *testing.T) {
			before, out := listing(t, dir), filepath.Join(t.TempDir(), "new", "actor.wasm")
			must.OK(t, compileOrSkip(t, dir, out))
			if module := read(t, out); !strings.HasPrefix(module, "\x00asm") ||
				!strings.Contains(module, "brume_process") {
				t.Errorf("%.20q is not an actor's module", module)
			}
			// Cargo keeps its lock file and its cache there, as its users expect.
			if after := listing(t, dir); language != "rust" && !slices.Equal(before, after) {
				t.Errorf("the folder now holds %q", after)
			}

			old := time.Unix(1e9, 0)
			first, err := os.Stat(out)
			if err := errors.Join(err, os.Chtimes(out, old, old)); err != nil || NewerSource(dir, out) == "" {
				t.Fatalf("a module that is older than its source passes for new (%v)", err)
			}
			must.OK(t, compileOrSkip(t, dir, out))
			if info, err := os.Stat(out); err != nil || !os.SameFile(info, first) {
				t.Errorf("an unchanged module was written again (%v)", err)
			}
			if newer := NewerSource(dir, out); newer != "" {
				t.Errorf("after a build, %s is still newer", newer)
			}
		})
	}
}

func TestFailuresSayWhereAndWhyAndKeepTheOldModule(t *testing.T) {
	const goMod = "module example.com/mine\ngo 1.26\n"
	for name, c := range map[string]struct {
		sdk     string
		sources files
		want    string
	}{
		"nothing": {"", files{"notes.txt": "", "x_test.go": ""},
			"looked for Cargo.toml (Rust), *.go (Go) and *.c (C)"},
		"bad Go": {"", files{
			"go.mod": goMod, "a.go": "package main\nfunc main() { oops }",
		}, "a.go:2:15: undefined: oops"},
		"Go without New":  {"", files{"go.mod": goMod, "a.go": "package lib"}, "func New() actor.Actor"},
		"Go unregistered": {"", files{"go.mod": goMod, "a.go": "package main\nfunc main() {}"}, "actor.Register"},
		"bad Rust":        {"", files{"Cargo.toml": cargoToml, "src/lib.rs": "fn f() { oops }"}, "src/lib.rs:1:10"},
		"Rust library":    {"", files{"Cargo.toml": cargoToml, "src/lib.rs": ""}, `crate-type = ["cdylib"]`},
		"Rust unexported": {"", files{
			"Cargo.toml": cargoToml + "[lib]\ncrate-type = [\"cdylib\"]", "src/lib.rs": "",
		}, "brume::export!"},
		"bad C":           {"c", files{"a.c": "int f(void) { return oops; }"}, "a.c:1:22: error"},
		"C without setup": {"c", files{"a.c": ""}, "undefined symbol: brume_setup"},
		"C without SDK":   {"", files{"a.c": ""}, "looked for brume.h and brume.c"},
	} {
		t.Run(name, func(t *testing.T) {
			c.sources["old.wasm"] = "old"
			dir := project(t, c.sdk, c.sources)
			must.Fail(t, compileOrSkip(t, dir, filepath.Join(dir, "old.wasm")), "cannot build "+dir, c.want)
			if read(t, dir, "old.wasm") != "old" {
				t.Error("the old module is gone")
			}
		})
	}
	must.Fail(t, Module(t.Context(), "nowhere", "x.wasm", nil), "nowhere: there is no such folder")
	must.Fail(t, Module(t.Context(), "build.go", "x.wasm", nil), "name the folder")
}

func TestMissingToolchainsSayWhatToInstall(t *testing.T) {
	wantMissing := func(dir, remedy string) {
		t.Helper()
		err := Module(t.Context(), dir, filepath.Join(dir, "x.wasm"), nil)
		if _, ok := errors.AsType[*MissingError](err); !ok || !strings.Contains(err.Error(), remedy) {
			t.Errorf("got %v, want advice with %q", err, remedy)
		}
	}
	rust, c, bin := project(t, "", files{"Cargo.toml": ""}), project(t, "c", files{"a.c": ""}), t.TempDir()
	t.Setenv("PATH", bin)
	wantMissing(project(t, "", files{"a.go": ""}), "https://go.dev/dl/")
	wantMissing(rust, "https://rustup.rs/")
	wantMissing(c, "apt install clang lld")

	// Parts of a real toolchain can't be taken away, so scripts give its answers.
	script := func(name, body string) {
		must.OK(t, os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\n"+body), 0o755))
	}
	script("cargo", "echo 'error: linker `rust-lld` not found' >&2; exit 101")
	script("rustc", "echo /nowhere/lib")
	wantMissing(rust, "rustup target add wasm32-unknown-unknown")
	script("rustc", "echo /")
	wantMissing(rust, "apt install lld")
	script("clang", `echo 'clang: error: unable to execute command: Executable "wasm-ld" does not exist!' >&2; exit 1`)
	wantMissing(c, "apt install lld")
}

func TestWarningsGoToTheLog(t *testing.T) {
	rig.Need(t, "clang")
	rig.Need(t, "wasm-ld")
	dir := project(t, "c", files{
		"a.c": "#include \"brume.h\"\nvoid brume_setup(void) {}\nvoid brume_receive(const brume_record *rec) {}\n",
	})
	var log bytes.Buffer
	if err := Module(t.Context(), dir, filepath.Join(dir, "a.wasm"), &log); err != nil ||
		!strings.Contains(log.String(), "unused parameter 'rec'") {
		t.Errorf("got %v and the log %q", err, log.String())
	}
}

func TestCancelling(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := Module(ctx, checkout+"/plugins/detect",
		filepath.Join(t.TempDir(), "x.wasm"), nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestReplace(t *testing.T) {
	dir := project(t, "", files{"a.wasm": "old"})
	reader, err := os.Open(filepath.Join(dir, "a.wasm"))
	must.OK(t, err)
	defer reader.Close()
	must.OK(t, replace(reader.Name(), []byte("new")))
	seen := make([]byte, 3)
	if _, err := reader.Read(seen); err != nil || string(seen) != "old" || read(t, reader.Name()) != "new" ||
		len(listing(t, dir)) != 2 {
		t.Errorf("a reader of the old file saw %q (%v), and the folder holds %q", seen, err, listing(t, dir))
	}
	must.Fail(t, replace(dir, nil), "not a plain file")
}
