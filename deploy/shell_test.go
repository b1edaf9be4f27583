package deploy

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

// A shell runs commands in a folder.
type shell struct {
	t   *testing.T
	dir string
	env []string
}

// newShell makes an empty folder, in which Brume also keeps its cache and state.
func newShell(t *testing.T) *shell {
	sh := &shell{t: t, dir: t.TempDir()}
	sh.env = []string{
		"BRUME_CACHE=" + sh.path("cache"), "STATE_DIRECTORY=" + sh.path("state"), "BRUME_PLUGINS=", "NOTIFY_SOCKET=",
	}
	return sh
}

// run fails the test unless the program succeeds.
func (sh *shell) run(program string, args ...string) (stdout, stderr string) {
	sh.t.Helper()
	if !filepath.IsAbs(program) {
		program = rig.Need(sh.t, program)
	}
	var out, log strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = sh.dir, append(os.Environ(), sh.env...), &out, &log
	if err := cmd.Run(); err != nil {
		sh.t.Fatalf("%s: %v\n%.8000s%.8000s", cmd, err, out.String(), log.String())
	}
	return out.String(), log.String()
}

func (sh *shell) path(name string) string { return filepath.Join(sh.dir, name) }

func (sh *shell) read(name string) string {
	sh.t.Helper()
	return read(sh.t, sh.path(name))
}

func (sh *shell) write(name, text string) {
	sh.t.Helper()
	must.OK(sh.t, os.MkdirAll(filepath.Dir(sh.path(name)), 0o755))
	must.OK(sh.t, os.WriteFile(sh.path(name), []byte(text), 0o644))
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must.OK(t, err)
	return string(text)
}

func exist(t *testing.T, dir string, names ...string) {
	t.Helper()
	for _, name := range names {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Size() == 0 {
			t.Errorf("%s is missing or empty: %v", name, err)
		}
	}
}
