package connectortest

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/wiring"
	"github.com/brume-edge/brume/internal/must"
)

// TestInput and TestOutput insist on the name of the test that calls them, so that name says which component it runs.
func TestEveryRegisteredConnectorRunsTheSuite(t *testing.T) {
	calls := map[string]string{}
	for _, path := range must.Get(filepath.Glob("../*/conformance_test.go"))(t) {
		var test string
		ast.Inspect(must.Get(parser.ParseFile(token.NewFileSet(), path, nil, 0))(t), func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.FuncDecl:
				test = strings.ToLower(node.Name.Name)
			case *ast.CallExpr:
				if kind, ok := strings.CutPrefix(types.ExprString(node.Fun), "connectortest.Test"); ok {
					calls[test] = strings.ToLower(kind)
				}
			}
			return true
		})
	}
	check := func(kind connector.Kind, name string) {
		if test := conformanceTest(kind, name); calls[test] != string(kind) {
			t.Errorf("the %s %s does not run the suite; call it from a test named %s, in any case, "+
				"in the connector's conformance_test.go", name, kind, test)
		}
	}
	for name := range wiring.Connectors().Inputs {
		check(connector.KindInput, name)
	}
	for name := range wiring.Connectors().Outputs {
		check(connector.KindOutput, name)
	}
}
