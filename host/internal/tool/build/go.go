package build

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
)

const goEntry = "a package main that calls actor.Register in init, or another package with func New() actor.Actor"

const goMain = `package main

import (
	"github.com/brume-edge/brume/sdk/go/actor"
	source %q
)

func init() { actor.Register(source.New) }

func main() {}
`

var goEnv = []string{"GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0"}

func compileGo(ctx context.Context, j *job) (string, error) {
	if err := need("go", "Go", "get it from https://go.dev/dl/ and put go on the PATH"); err != nil {
		return "", err
	}
	listing, err := j.run(ctx, goEnv, "go", "list", "-find", "-json=Name,ImportPath,GoFiles", ".")
	if err != nil {
		return "", err
	}
	var pkg struct {
		Name, ImportPath string
		GoFiles          []string
	}
	if err := json.Unmarshal(listing, &pkg); err != nil {
		return "", fmt.Errorf("go list: %w", err)
	}

	module := filepath.Join(j.scratch, "actor.wasm")
	// Without a stamp from version control, the same source gives the same module and digest.
	args := []string{"build", "-buildmode=c-shared", "-trimpath", "-buildvcs=false", "-o", module}
	if pkg.Name != "main" {
		if !j.mayDeclareNew(pkg.GoFiles) {
			return "", fmt.Errorf("package %s holds no actor; it needs to be %s", pkg.Name, goEntry)
		}
		overlay, err := j.overlayMain(pkg.ImportPath)
		if err != nil {
			return "", err
		}
		args = append(args, "-overlay", overlay, "./"+goMainDir)
	}
	_, err = j.run(ctx, goEnv, "go", args...)
	return module, err
}

// mayDeclareNew leaves a file that doesn't parse to the compiler, whose message is better.
func (j *job) mayDeclareNew(files []string) bool {
	for _, name := range files {
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(j.dir, name), nil, parser.SkipObjectResolution)
		if err != nil {
			return true
		}
		for _, decl := range file.Decls {
			if fn, ok := decl.(*ast.FuncDecl); ok && fn.Recv == nil && fn.Name.Name == "New" {
				return true
			}
		}
	}
	return false
}

// goMainDir exists only in the overlay. It lies below the package, so it can import even an internal one.
const goMainDir = "brume_generated_main"

func (j *job) overlayMain(importPath string) (string, error) {
	source, overlay := filepath.Join(j.scratch, "main.go"), filepath.Join(j.scratch, "overlay.json")
	text, err := json.Marshal(map[string]map[string]string{
		"Replace": {filepath.Join(j.dir, goMainDir, "main.go"): source},
	})
	return overlay, errors.Join(err,
		os.WriteFile(source, fmt.Appendf(nil, goMain, importPath), 0o600),
		os.WriteFile(overlay, text, 0o600))
}
