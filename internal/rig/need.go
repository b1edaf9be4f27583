// Package rig starts the real parts that tests and benchmarks run against, on loopback only.
package rig

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// Need returns the path of an outside program. Without it the test is skipped, or fails if CI=true.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		Missing(t, program+" is not installed")
	}
	return path
}

// RustTarget is rustc's flag for modules.
const RustTarget = "--target=wasm32-unknown-unknown"

// NeedRust is Need for a Rust that can compile modules.
func NeedRust(t testing.TB) {
	t.Helper()
	library, _ := exec.Command(Need(t, "rustc"), RustTarget, "--print=target-libdir").Output()
	if _, err := os.Stat(strings.TrimSpace(string(library))); err != nil {
		Missing(t, "Rust's wasm32-unknown-unknown target is not installed")
	}
}

// Missing skips a test that lacks something, or fails it if CI=true.
func Missing(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

// NeedPython is Need for Debian's Python, with one of its libraries.
func NeedPython(t testing.TB, library string) string {
	t.Helper()
	const python = "/usr/bin/python3"
	if exec.Command(python, "-c", "import "+library).Run() != nil {
		Missing(t, "Python's "+library+" is not installed")
	}
	return python
}
