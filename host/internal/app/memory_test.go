package app

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/connector/benthos"
	"github.com/brume-edge/brume/host/internal/connector/file"
	"github.com/brume-edge/brume/host/internal/tool/build"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

func TestWarnsWhenTheBoundsExceedTheCgroup(t *testing.T) {
	dir := t.TempDir()
	var log bytes.Buffer
	a := New(Options{
		Log: slog.New(slog.NewTextHandler(&log, nil)), Build: true, Builder: build.Module,
		Connectors: connector.NewRegistry(benthos.Stock(), file.Stdin(), file.Stdout()),
	})
	defer a.Close()
	a.budget.limit = 200 << 20
	rig.Need(t, "clang")
	source, _ := filepath.Abs("../../../sdk/c/examples/changes")
	start := func(name string) (release func(), warning string) {
		t.Helper()
		path := filepath.Join(dir, name+".toml")
		if err := os.WriteFile(path, []byte(`
[state]
store = "memory"
cache = "10MiB"
[input.in]
stdin = {}
[actor.module]
from = "in"
wasm = "job.wasm"
source = '`+source+`'
params = { fields = ["a"] }
memory = "20MiB"
parallelism = 3
[actor.linked]
from = "module"
use = "detect"
params = { fields = ["a"] }
[output.out]
from = "linked"
stdout = {}
`), 0o600); err != nil {
			t.Fatal(err)
		}
		log.Reset()
		p, err := a.Load(t.Context(), path)
		if err == nil {
			err = p.Restore()
		}
		must.OK(t, err)
		_, warning, _ = strings.Cut(log.String(), "the cgroup allows ")
		return p.release, warning
	}

	release, warning := start("first")
	if warning != "" {
		t.Errorf("one pipeline fits, but: %s", warning)
	}
	release()
	release, warning = start("second")
	defer release()
	if warning != "" {
		t.Errorf("the first has gone, but: %s", warning)
	}
	release, warning = start("third")
	const want = "200.0 MiB of memory, but Brume may come to use 244.0 MiB and be killed: 120.0 MiB for modules, " +
		"20.0 MiB for state, 64.0 MiB for backlogs"
	defer release()
	if !strings.HasPrefix(warning, want) {
		t.Errorf("two pipelines don't fit, but the warning is %q", warning)
	}
}
