// Package sandbox runs untrusted WebAssembly modules as abi.Guests, within limits on memory, stack and time.
// docs/internals/sandbox.md gives the model and its reasons.
package sandbox

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"log/slog"
	"maps"
	"runtime"
	"runtime/debug"
	"sync"
	"weak"

	"golang.org/x/sys/cpu"
)

// Options configures a Sandbox.
type Options struct {
	// CacheDir keeps compiled code between runs. With "", nothing is kept.
	CacheDir string
	// Log gets warnings. With nil, they are dropped.
	Log *slog.Logger
}

// A Sandbox compiles modules. It is safe for concurrent use.
type Sandbox struct {
	log   *slog.Logger
	cache cache

	// mu is held while compiling, which takes too much memory to do twice at once on a small box.
	mu sync.Mutex
	// modules holds weak pointers, so that a module is freed with its last user. It is nil after Close.
	modules map[digest]weak.Pointer[Module]
}

type digest = [sha256.Size]byte

// largeModule is the size from which compiling leaves megabytes of garbage.
const largeModule = 256 << 10

// New returns a Sandbox. It starts no goroutine and touches no file until it compiles.
func New(options Options) *Sandbox {
	log := cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	return &Sandbox{
		log:     log,
		cache:   cache{dir: options.CacheDir, limit: maxCacheBytes, log: log},
		modules: map[digest]weak.Pointer[Module]{},
	}
}

// Compile checks, meters and compiles a module. Equal bytes give the same Module
// for as long as it is in use. It keeps no reference to wasm.
func (s *Sandbox) Compile(wasm []byte) (*Module, error) {
	return s.compileOnce(sha256.Sum256(wasm), wasm, s.cache, checkExports)
}

// CompileInMemory is Compile that leaves the disk alone. Caching a Go module
// writes and syncs some 15 MB, which a running pipeline's commits would wait behind.
func (s *Sandbox) CompileInMemory(wasm []byte) (*Module, error) {
	return s.compileOnce(sha256.Sum256(wasm), wasm, cache{}, checkExports)
}

func (s *Sandbox) compileOnce(id digest, wasm []byte, through cache, check exportCheck) (*Module, error) {
	large := len(wasm) >= largeModule
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.modules == nil {
		return nil, errors.New("the sandbox is closed")
	}
	if m := s.modules[id].Value(); m != nil {
		return m, nil
	}
	m, err := s.compile(id, wasm, through, check)
	if large {
		debug.FreeOSMemory() // an idle process would hold the garbage for minutes
	}
	if err != nil {
		return nil, err
	}
	s.log.Debug("compiled a module", "sha256", hex.EncodeToString(id[:]))
	maps.DeleteFunc(s.modules, func(_ digest, m weak.Pointer[Module]) bool { return m.Value() == nil })
	s.modules[id] = weak.Make(m)
	return m, nil
}

// Close ends compiling. Guests work until they are closed themselves, and a
// module's code is freed when nothing refers to it.
func (s *Sandbox) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.modules = nil
}

// Interpreted reports whether wazero has no compiler for this platform, so that
// modules run many times slower.
func Interpreted() bool {
	if runtime.GOARCH == "amd64" && !cpu.X86.HasSSE41 {
		return true
	}
	switch runtime.GOOS {
	case "linux", "darwin", "freebsd", "netbsd", "windows":
		return runtime.GOARCH != "amd64" && runtime.GOARCH != "arm64"
	case "dragonfly", "solaris", "illumos":
		return runtime.GOARCH != "amd64"
	}
	return true
}
