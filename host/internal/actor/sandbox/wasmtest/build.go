package wasmtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

// Go builds the package in dir.
func Go(t testing.TB, dir string, flags ...string) []byte {
	t.Helper()
	return build(t, "go", append(append([]string{"-buildvcs=false"}, flags...), dir))
}

// C builds a source file that needs no C library.
func C(t testing.TB, source string, flags ...string) []byte {
	t.Helper()
	rig.Need(t, "wasm-ld")
	return build(t, "clang", append(flags, "--target=wasm32", "-nostdlib", "-Wl,--no-entry", source))
}

// Rust builds a source file as a library.
func Rust(t testing.TB, source string, flags ...string) []byte {
	t.Helper()
	rig.NeedRust(t)
	return build(t, "rustc", append(flags, rig.RustTarget, "--edition=2021", "--crate-type=cdylib", source))
}

func build(t testing.TB, compiler string, args []string) []byte {
	t.Helper()
	out := filepath.Join(t.TempDir(), "out.wasm")
	args = append([]string{"-o", out}, args...)
	if compiler == "go" {
		args = append([]string{"build"}, args...)
	}
	cmd := exec.Command(rig.Need(t, compiler), args...)
	cmd.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return must.Read(t, out)
}
