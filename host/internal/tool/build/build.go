// Package build compiles the folder of an actor in Go, Rust or C to a module.
package build

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/brume-edge/brume/host/internal/base/atomicfile"
)

// A MissingError says that a compiler, or a part of one, is not installed.
type MissingError struct{ What, Remedy string }

func (e *MissingError) Error() string { return e.What + " is not installed; " + e.Remedy }

// Module compiles the actor in dir to the file out, which it replaces atomically, and only
// if the module has changed. A compiler's warnings go to log, which may be nil, and its errors into the error.
func Module(ctx context.Context, dir, out string, log io.Writer) error {
	if log == nil {
		log = io.Discard
	}
	if terminal, ok := log.(interface{ SetStatus(string) }); ok { // A first build can take a minute.
		terminal.SetStatus("compiling " + filepath.Base(out))
		defer terminal.SetStatus("")
	}
	module, err := compile(ctx, dir, log)
	if err != nil {
		return fmt.Errorf("cannot build %s: %w", dir, err)
	}
	if err := replace(out, module); err != nil {
		return fmt.Errorf("cannot write %s: %w", out, err)
	}
	if NewerSource(dir, out) != "" { // An edit has left the module the same, so it only looks stale.
		_ = os.Chtimes(out, time.Time{}, time.Now()) // This fails if another user owns it, which does no harm.
	}
	return nil
}

// A job is one compilation.
type job struct {
	// dir is absolute, and files are the names of the files in it.
	dir   string
	files []string
	// scratch is a folder that is removed afterwards.
	scratch string
	log     io.Writer
}

// A language compiles a job, and returns the path of the module.
type language struct {
	compile func(context.Context, *job) (string, error)
	// entry is what makes a program an actor.
	entry string
}

func compile(ctx context.Context, dir string, log io.Writer) ([]byte, error) {
	j, err := newJob(dir, log)
	if err != nil {
		return nil, err
	}
	lang, err := j.language()
	if err != nil {
		return nil, err
	}
	if j.scratch, err = os.MkdirTemp("", "brume-build-"); err != nil {
		return nil, err
	}
	defer os.RemoveAll(j.scratch)

	path, err := lang.compile(ctx, j)
	if err != nil {
		return nil, err
	}
	module, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	// Loading checks the exports in full. This only catches a forgotten entry early.
	if !bytes.Contains(module, []byte("brume_abi_")) {
		return nil, fmt.Errorf("it compiles but holds no actor; it needs %s", lang.entry)
	}
	return module, nil
}

func newJob(dir string, log io.Writer) (*job, error) {
	info, err := os.Stat(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, errors.New("there is no such folder")
	case err != nil:
		return nil, err
	case !info.IsDir():
		return nil, errors.New("it is a file; name the folder that holds the actor's source")
	}
	j := &job{log: log}
	if j.dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	// Compilers report real paths, and those are compared with this one.
	if j.dir, err = filepath.EvalSymlinks(j.dir); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(j.dir)
	for _, entry := range entries {
		if !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			j.files = append(j.files, entry.Name())
		}
	}
	return j, err
}

func (j *job) language() (language, error) {
	isGo := func(name string) bool { return !strings.HasSuffix(name, "_test.go") }
	switch {
	case slices.Contains(j.files, "Cargo.toml"):
		return language{compileRust, rustEntry}, nil
	case slices.ContainsFunc(j.filesEnding(".go"), isGo):
		return language{compileGo, goEntry}, nil
	case len(j.filesEnding(".c")) > 0:
		return language{compileC, cEntry}, nil
	}
	return language{}, errors.New("it holds no actor: looked for Cargo.toml (Rust), *.go (Go) and *.c (C)")
}

func (j *job) filesEnding(suffix string) []string {
	return slices.DeleteFunc(slices.Clone(j.files), func(name string) bool { return !strings.HasSuffix(name, suffix) })
}

func replace(path string, module []byte) error {
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		return errors.New("it is not a plain file; name one, such as actor.wasm")
	}
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, module) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return atomicfile.Write(path, module, 0o644)
}
