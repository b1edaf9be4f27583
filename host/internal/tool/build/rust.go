package build

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const (
	rustEntry  = "brume::export!(YourActor) in src/lib.rs"
	rustTarget = "wasm32-unknown-unknown"
)

func compileRust(ctx context.Context, j *job) (string, error) {
	const addTarget = "run: rustup target add " + rustTarget
	for _, program := range []string{"cargo", "rustc"} {
		if err := need(program, "Rust ("+program+")", "get it from https://rustup.rs/, then "+addTarget); err != nil {
			return "", err
		}
	}
	libs, err := j.run(ctx, nil, "rustc", "--print", "target-libdir", "--target", rustTarget)
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(string(bytes.TrimSpace(libs))); err != nil {
		return "", &MissingError{
			What:   "Rust's target " + rustTarget,
			Remedy: addTarget + " (with Debian's own Rust: apt install libstd-rust-dev-wasm32)",
		}
	}

	messages, err := j.run(ctx, nil, "cargo", "build", "--offline", "--release", "--quiet",
		"--target", rustTarget, "--message-format", "json-render-diagnostics")
	switch {
	case err == nil:
		return j.rustArtifact(messages)
	case strings.Contains(err.Error(), "lld` not found"):
		return "", &MissingError{What: "the linker that Rust uses for WebAssembly", Remedy: installLLD}
	case strings.Contains(err.Error(), "offline"):
		return "", fmt.Errorf(
			"%w\nBrume builds offline; to download the crate's dependencies, run cargo fetch in its folder", err)
	}
	return "", err
}

// rustArtifact finds the module among Cargo's messages, since its settings decide where that goes.
func (j *job) rustArtifact(messages []byte) (string, error) {
	for line := range bytes.Lines(messages) {
		var artifact struct {
			Manifest  string `json:"manifest_path"`
			Filenames []string
		}
		if json.Unmarshal(line, &artifact) != nil || filepath.Dir(artifact.Manifest) != j.dir {
			continue
		}
		for _, name := range artifact.Filenames {
			if filepath.Ext(name) == ".wasm" {
				return name, nil
			}
		}
	}
	return "", errors.New(`cargo made no module; Cargo.toml needs crate-type = ["cdylib"] under [lib]`)
}
