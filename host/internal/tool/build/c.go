package build

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
)

const cEntry = "the functions brume_setup and brume_receive that brume.h declares"

const installLLD = "run: apt install lld (Fedora: dnf install lld; macOS: brew install lld)"

// cFlags put the stack first, so that overflowing it traps instead of overwriting data.
var cFlags = []string{
	"--target=wasm32", "-O2", "-Wall", "-Wextra", "-nostdlib", "-ffreestanding",
	"-mbulk-memory", "-mnontrapping-fptoint",
	"-Wl,--no-entry", "-Wl,--stack-first", "-Wl,-z,stack-size=262144",
}

func compileC(ctx context.Context, j *job) (string, error) {
	const installClang = "run: apt install clang lld (Fedora: dnf install clang lld; macOS: brew install llvm lld)"
	if err := need("clang", "clang", installClang); err != nil {
		return "", err
	}
	sdk, ok := findCSDK(j.dir)
	if !ok {
		return "", errors.New(
			"the C SDK is not there: looked for brume.h and brume.c in this folder and the three above it, " +
				"and in their brume/ and sdk/c/; copy Brume's sdk/c to brume/")
	}
	module := filepath.Join(j.scratch, "actor.wasm")
	args := append([]string{"-o", module, "-I", sdk}, cFlags...)
	for _, name := range j.filesEnding(".c") {
		// The prefix keeps a file's name from being read as an option.
		args = append(args, "./"+name)
	}
	if sdk != j.dir {
		args = append(args, filepath.Join(sdk, "brume.c"))
	}

	// Inlining the SDK makes actors faster, but needs a linker as new as the compiler.
	_, err := j.run(ctx, nil, "clang", append([]string{"-flto"}, args...)...)
	if err != nil {
		_, err = j.run(ctx, nil, "clang", args...)
	}
	switch {
	case err == nil:
		return module, nil
	case strings.Contains(err.Error(), `Executable "wasm-ld`), strings.Contains(err.Error(), "posix_spawn failed"):
		return "", &MissingError{What: "the linker wasm-ld", Remedy: installLLD}
	case strings.Contains(err.Error(), "No available targets"):
		return "", &MissingError{What: "a clang that compiles to WebAssembly", Remedy: installClang}
	}
	return "", err
}

// findCSDK returns the nearest folder with the SDK: a project's own copy, or that of a checkout.
func findCSDK(dir string) (string, bool) {
	for range 4 {
		for _, below := range []string{".", "brume", "sdk/c"} {
			sdk := filepath.Join(dir, below)
			_, noHeader := os.Stat(filepath.Join(sdk, "brume.h"))
			_, noSource := os.Stat(filepath.Join(sdk, "brume.c"))
			if noHeader == nil && noSource == nil {
				return sdk, true
			}
		}
		dir = filepath.Dir(dir)
	}
	return "", false
}
