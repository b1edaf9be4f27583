// Package layout holds the tree to its import rules.
package layout

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/brume-edge/brume/internal/must"
)

const module = "github.com/brume-edge/brume/"

// breach returns the rule of docs/architecture.md that an import breaks, or "".
func breach(file, imported string) string {
	under := strings.HasPrefix
	own := strings.TrimPrefix(imported, module)
	standard := !strings.Contains(strings.Split(imported, "/")[0], ".")
	switch {
	case under(file, "sdk/go/") && !standard && !under(own, "sdk/go/"):
		return "the Go SDK imports only the standard library"
	case under(file, "plugins/") && !standard && !under(own, "sdk/go/") && !under(own, "plugins/"):
		return "plugins import only the SDK"
	case under(imported, "github.com/redpanda-data/benthos") && !under(file, "host/internal/connector/benthos/"):
		return "only connect imports Benthos"
	case under(imported, "github.com/tetratelabs/wazero") && !under(file, "host/internal/actor/sandbox/"):
		return "only sandbox imports wazero"
	case under(file, "host/internal/core/record/") && under(own, "host/internal/runtime/engine"),
		under(file, "host/internal/") && own == "host":
		return "imports point from host to engine to record"
	case (under(file, "host/internal/runtime/engine/") || under(file, "host/internal/runtime/runner/")) &&
		(under(own, "host/internal/cluster/kafkastate") || under(own, "host/internal/cluster/mesh") ||
			under(own, "host/internal/cluster/migrate") || under(own, "host/internal/connector/benthos")):
		return "the engine and the runner know of neither brokers nor other hosts"
	case under(file, "host/internal/cluster/mesh/replica/") && slices.Contains([]string{"time", "net", "os"}, imported):
		return "replication has no clock, disk or network of its own"
	}
	return ""
}

func TestImportsPointOneWay(t *testing.T) {
	t.Chdir("../..")
	for _, dir := range []string{"host", "plugins", "sdk/go"} {
		err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
			if err != nil {
				return err
			}
			for _, spec := range file.Imports {
				imported, _ := strconv.Unquote(spec.Path.Value)
				if rule := breach(filepath.ToSlash(path), imported); rule != "" {
					t.Errorf("%s imports %s, but %s", path, imported, rule)
				}
			}
			return nil
		})
		must.OK(t, err)
	}
}
