package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/brume-edge/brume/host/internal/actor/sandbox/meter"
	"github.com/brume-edge/brume/host/internal/base/atomicfile"
)

const meteredPrefix = "metered-"

// meteredName is the file name of a metered module in the cache. It identifies the running binary, since another may
// meter differently, and is empty if that cannot be done.
var meteredName = sync.OnceValue(func() string {
	info, err := os.Stat("/proc/self/exe")
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%s%x-%x", meteredPrefix, info.Size(), info.ModTime().UnixNano())
})

// rewrite is meter.Rewrite, cached in the verified entry dir. Without the cache it would take half of a warm start.
func rewrite(wasm []byte, dir string) ([]byte, error) {
	if dir == "" || meteredName() == "" {
		return meter.Rewrite(wasm)
	}
	path := filepath.Join(dir, meteredName())
	if code, err := os.ReadFile(path); err == nil {
		return code, nil
	}
	code, err := meter.Rewrite(wasm)
	if err == nil {
		saveMetered(path, code)
	}
	return code, err
}

// saveMetered replaces the entry's rewritten module. If it can't, the next start rewrites again.
func saveMetered(path string, code []byte) {
	dir := filepath.Dir(path)
	for old := range filesIn(dir) {
		if strings.HasPrefix(filepath.Base(old), meteredPrefix) {
			_ = os.Remove(old)
		}
	}
	if os.MkdirAll(dir, 0o700) == nil {
		_ = atomicfile.Write(path, code, 0o600)
	}
}
