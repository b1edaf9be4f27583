// Package e2e tests the brume binary as users run it, with real modules and brokers.
package e2e

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

// Set by TestMain: the checkout, a folder that all tests share, and the binary.
var root, shared, brume string

func TestMain(m *testing.M) {
	// The parallel tests mostly wait, for brokers and timeouts. A flag on the command line still wins.
	_ = flag.Set("test.parallel", strconv.Itoa(max(5, runtime.GOMAXPROCS(0))))
	status, err := runAll(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	os.Exit(status)
}

func runAll(m *testing.M) (status int, err error) {
	if root, err = rig.Root(); err != nil {
		return 1, err
	}
	if shared, err = os.MkdirTemp("", "brume-e2e"); err != nil {
		return 1, err
	}
	defer os.RemoveAll(shared)
	if brume, err = rig.Build("host/cmd/brume", shared); err != nil {
		return 1, err
	}
	return m.Run(), nil
}

var modules sync.Map // from a source folder to the function that builds it once

// module returns the path of the module built from a folder of the checkout, such as "plugins/detect".
func module(t *testing.T, source string) string {
	t.Helper()
	path := filepath.Join(shared, strings.ReplaceAll(source, "/", "-")+".wasm")
	build, _ := modules.LoadOrStore(source, sync.OnceValues(func() ([]byte, error) {
		return exec.Command(brume, "build", filepath.Join(root, source), "-o", path).CombinedOutput()
	}))
	if out, err := build.(func() ([]byte, error))(); err != nil {
		t.Fatalf("building %s: %v\n%s", source, err, out)
	}
	return path
}

func TestTheBinaryIsWithinItsBound(t *testing.T) {
	if os.Getenv("BRUME_RACE") != "" {
		t.Skip("the race detector adds to it")
	}
	info, err := os.Stat(brume)
	must.OK(t, err)
	if info.Size() > rig.MaxBinary {
		t.Errorf("the binary has %d bytes, and may have %d", info.Size(), rig.MaxBinary)
	}
}
