// Package layout holds the tree to the import rules of docs/internals/architecture.md.
package layout

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/brume-edge/brume/internal/must"
)

// layers lists the folders from the bottom up. A package imports only its own layer and those below.
// Names leave out host/internal/, and "/..." includes the folders inside.
var layers = [][]string{
	{"sdk/..."},
	{"plugins/..."},
	{"base/..."},
	{"core/..."},
	{"format/..."},
	{"config/..."},
	{"state/..."},
	{"actor/..."},
	{"runtime/..."},
	{"connector/..."},
	{"app/..."},
	{"host/client"},
	{"cluster/..."},
	{"api/..."},
	{"tool/..."},
	{"wiring"},
	{"host"},
	{"host/cmd/..."},
}

// testSupport is what only tests import, and what may import any layer.
var testSupport = []string{"internal/...", "actor/sandbox/wasmtest", "connector/connectortest"}

// rules are those that the layers do not imply. Each reports whether pkg may not import imported.
var rules = map[string]func(pkg, imported string) bool{
	"the Go SDK imports only the standard library": func(pkg, imported string) bool {
		return in(pkg, "sdk/go/...") && !standard(imported) && !in(imported, "brume/sdk/go/...")
	},
	"plugins import only the SDK": func(pkg, imported string) bool {
		return in(pkg, "plugins/...") && !standard(imported) && !in(imported, "brume/sdk/go/...", "brume/plugins/...")
	},
	"only connectors import Benthos": func(pkg, imported string) bool {
		return in(imported, "github.com/redpanda-data/benthos/...") && !in(pkg, "connector/...")
	},
	"only the sandbox imports wazero": func(pkg, imported string) bool {
		return in(imported, "github.com/tetratelabs/wazero/...") && !in(pkg, "actor/sandbox/...")
	},
	"replication has no clock, disk or network of its own": func(pkg, imported string) bool {
		return in(pkg, "cluster/mesh/replica/...") && in(imported, "time", "net/...", "os/...")
	},
	"a stored format does not depend on the public client's types": func(pkg, imported string) bool {
		return in(pkg, "cluster/migrate/ownership") && in(imported, "brume/host/client")
	},
}

func in(pkg string, patterns ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		root, tree := strings.CutSuffix(pattern, "/...")
		return pkg == root || tree && strings.HasPrefix(pkg, root+"/")
	})
}

func standard(imported string) bool {
	root, _, _ := strings.Cut(imported, "/")
	return root != "brume" && !strings.Contains(root, ".")
}

// layerOf is -1 for a package that is in no layer.
func layerOf(pkg string) int {
	return slices.IndexFunc(layers, func(patterns []string) bool { return in(pkg, patterns...) })
}

// breach returns the rule that an import breaks, or "". Both names leave out host/internal/, and an import from this
// module starts with brume/.
func breach(pkg, imported string) string {
	for rule, broken := range rules {
		if broken(pkg, imported) {
			return rule
		}
	}
	switch own, ours := strings.CutPrefix(imported, "brume/"); {
	case !ours || in(pkg, testSupport...):
	case in(own, testSupport...):
		return "only tests import test support"
	case layerOf(own) < 0 || layerOf(own) > layerOf(pkg):
		return "a package imports only its own layer and those below"
	}
	return ""
}

func TestImportsPointOneWay(t *testing.T) {
	t.Chdir("../..")
	shorten := strings.NewReplacer("github.com/brume-edge/", "", "host/internal/", "").Replace
	for _, dir := range []string{"host", "plugins", "sdk/go"} {
		must.OK(t, fs.WalkDir(os.DirFS("."), dir, func(file string, _ fs.DirEntry, err error) error {
			if path.Base(file) == "testdata" {
				return fs.SkipDir
			}
			if err != nil || path.Ext(file) != ".go" {
				return err
			}
			pkg := shorten(path.Dir(file))
			if layerOf(pkg) < 0 {
				t.Errorf("%s is in no layer; move it into one, or add its folder to layers", file)
			}
			if strings.HasSuffix(file, "_test.go") {
				return nil
			}
			for _, spec := range must.Get(parser.ParseFile(token.NewFileSet(), file, nil, parser.ImportsOnly))(t).
				Imports {
				imported := must.Get(strconv.Unquote(spec.Path.Value))(t)
				if rule := breach(pkg, shorten(imported)); rule != "" {
					t.Errorf("%s imports %s, but %s", file, imported, rule)
				}
			}
			return nil
		}))
	}
}

func TestBreachesAreFound(t *testing.T) {
	for _, c := range [][2]string{
		{"app", "brume/cluster/kafkastate"},
		{"app/admin", "brume/tool/build"},
		{"api", "brume/host"},
		{"runtime/runner", "brume/connector/benthos"},
		{"tool/cases", "brume/bench"},
		{"core/record", "brume/internal/must"},
		{"sdk/go/actor", "golang.org/x/sys/unix"},
		{"plugins/window", "github.com/BurntSushi/toml"},
		{"app", "github.com/redpanda-data/benthos/v4/public/service"},
		{"actor/abi", "github.com/tetratelabs/wazero"},
		{"cluster/mesh/replica", "time"},
		{"cluster/migrate/ownership", "brume/host/client"},
	} {
		if breach(c[0], c[1]) == "" {
			t.Errorf("%s may import %s", c[0], c[1])
		}
	}
	must.Equal(t, layerOf("unplaced"), -1)
}
