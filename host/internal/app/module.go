package app

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/actor/sandbox"
)

// maxModuleFile bounds the size of a module's file.
const maxModuleFile = 256 << 20

// Plugins returns the paths of the modules in the plugins folders, by name. An earlier folder wins.
func (a *App) Plugins() map[string]string {
	paths := map[string]string{}
	for _, dir := range slices.Backward(a.PluginDirs) {
		entries, _ := os.ReadDir(dir) // A folder that is not there has no plugins.
		for _, entry := range entries {
			if name, ok := strings.CutSuffix(entry.Name(), ".wasm"); ok {
				paths[name] = filepath.Join(dir, entry.Name())
			}
		}
	}
	return paths
}

// ActorNames lists all that `use` can name.
func (a *App) ActorNames() []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(a.Actors)), maps.Keys(a.Plugins()))
	slices.Sort(names)
	return slices.Compact(names)
}

// build compiles a module once, however many nodes use it.
func (a *App) build(ctx context.Context, source, path string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	err, done := a.built[path]
	if !done {
		err = a.Builder(ctx, source, path, a.Stderr)
		a.built[path] = err
	}
	return err
}

func (a *App) forgetBuilds() {
	a.mu.Lock()
	defer a.mu.Unlock()
	clear(a.built)
}

func readModule(path string, hasSource bool) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && hasSource:
		return nil, fmt.Errorf("%s is not built yet; add --build to the command", path)
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s does not exist; make it with `brume build DIR -o %s`", path, filepath.Base(path))
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a file; give the module's path here, and its folder as source", path)
	case info.Size() > maxModuleFile:
		return nil, fmt.Errorf("%s is larger than a module may be, %d MiB", path, maxModuleFile>>20)
	}
	return os.ReadFile(path)
}

func digestOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func checkDigest(path, got, want string) error {
	if want != "" && !strings.EqualFold(got, want) {
		return fmt.Errorf("%s is not the module that sha256 pins: its digest is %s; "+
			"put the right module back, or pin this one", path, got)
	}
	return nil
}

// Compile turns a module's bytes into a source of guests. Zero limits are the defaults.
func (a *App) Compile(path string, wasm []byte, memory int64, timeout time.Duration) (abi.NewGuest, error) {
	module, err := a.Sandbox.Compile(wasm)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return guestsOf(module, memory, timeout), nil
}

func guestsOf(module *sandbox.Module, memory int64, timeout time.Duration) abi.NewGuest {
	limits := sandbox.Limits{Memory: memory, Timeout: timeout}
	return func(imports abi.Imports) (abi.Guest, error) { return module.NewGuest(limits, imports) }
}
