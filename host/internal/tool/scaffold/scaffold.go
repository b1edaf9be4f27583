// Package scaffold writes a new project: an actor, a pipeline, their tests and a copy of the SDK.
package scaffold

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/brume-edge/brume/host/internal/base/suggest"
	"github.com/brume-edge/brume/sdk"
)

// Each template has a suffix, so that no tool takes it for the file that it becomes.
//
//go:embed templates
var templates embed.FS

// A UsageError says that the project's name, folder or language is of no use.
type UsageError struct{ error }

func refuse(format string, args ...any) error { return UsageError{fmt.Errorf(format, args...)} }

// A project collects its files by path before any is written.
type project struct {
	name  string
	files map[string]string
	err   error
}

// A language adds its own files, and returns the path of the actor's source.
type language func(*project) (source string)

var languages = map[string]language{
	"js": (*project).addScript, "go": (*project).addGo, "rust": (*project).addRust, "c": (*project).addC,
}

// usable names suit a module, a crate, a node and a file alike.
var usable = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,63}$`)

// taken names would clash with the SDK, with the pipeline's other nodes, or with the project's own files.
var taken = []string{"brume", "cargo", "rust-toolchain", "src", "target", "readings", "alarms", "std", "core", "alloc"}

// Write makes a project in dir, which gives it its name. Editors check its pipeline
// against schema. Write returns the name, and the path of the actor's source in dir.
func Write(dir, lang string, schema []byte) (name, source string, err error) {
	addLanguage, ok := languages[lang]
	if !ok {
		return "", "", refuse("--lang is %q%s", lang, suggest.Hint(lang, slices.Sorted(maps.Keys(languages))))
	}
	p := &project{files: map[string]string{"pipeline.schema.json": string(schema)}}
	if p.name, err = nameOf(dir); err != nil {
		return "", "", err
	}
	if entries, err := os.ReadDir(dir); len(entries) > 0 {
		return "", "", refuse("%s is not empty; choose another name", dir)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", "", refuse("%s cannot be the project's folder: %w; choose another name", dir, errors.Unwrap(err))
	}

	source = addLanguage(p)
	if lang == "js" {
		p.template(p.name+".toml", "pipeline.toml", "wasm = \"NAME.wasm\"\nsource = \".\"", `script = "`+source+`"`)
		p.template("README.md", "README.js.md")
	} else {
		p.template(p.name+".toml", "pipeline.toml")
		p.template("README.md", "README.md", "SOURCE", source)
	}
	p.template(p.name+".test.toml", "cases.toml")
	p.template("sample.jsonl", "sample.jsonl")
	p.template(".gitignore", "gitignore")
	if p.err != nil {
		return "", "", p.err
	}
	return p.name, source, p.write(dir)
}

func nameOf(dir string) (string, error) {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	switch name := filepath.Base(absolute); {
	case dir == "":
		return "", refuse("the name is empty; give one such as overheat")
	case !usable.MatchString(name):
		return "", refuse(
			"%q is no usable name; start with a letter, and use up to 64 small letters (a to z), digits, - and _", name)
	case slices.Contains(taken, name):
		return "", refuse("%q is the name of another part of the project; choose another, such as %q", name, "my-"+name)
	default:
		return name, nil
	}
}

func (p *project) addScript() string {
	p.add("brume.d.ts", sdk.Files, "js/brume.d.ts")
	p.add(p.name+".js", sdk.Files, "js/examples/overheat.js", "../brume", "./brume")
	return p.name + ".js"
}

func (p *project) addGo() string {
	p.copySDK("go", "brume/sdk/go")
	p.template("brume/go.mod", "sdk.mod")
	p.template("go.mod", "go.mod")
	p.template("main.go", "main.go")
	p.template("main_test.go", "main_test.go")
	return "main.go"
}

func (p *project) addRust() string {
	p.copySDK("rust", "brume")
	p.add("Cargo.toml", sdk.Files, "rust/examples/overheat/Cargo.toml",
		`"overheat"`, `"`+p.name+`"`, `"../.."`, `"brume"`)
	p.add("src/lib.rs", sdk.Files, "rust/examples/overheat/src/lib.rs", `"overheat"`, `"`+p.name+`"`)
	return "src/lib.rs"
}

func (p *project) addC() string {
	p.copySDK("c", "brume")
	p.add("actor.c", sdk.Files, "c/examples/overheat/overheat.c", `"overheat"`, `"`+p.name+`"`)
	return "actor.c"
}

// add copies a file, with pairs of old and new text replaced.
func (p *project) add(to string, files fs.FS, from string, pairs ...string) {
	text, err := fs.ReadFile(files, from)
	p.files[to], p.err = strings.NewReplacer(pairs...).Replace(string(text)), errors.Join(p.err, err)
}

func (p *project) template(to, from string, pairs ...string) {
	p.add(to, templates, "templates/"+from+".txt", append(pairs, "NAME", p.name)...)
}

func (p *project) copySDK(from, to string) {
	err := fs.WalkDir(sdk.Files, from, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == "examples":
			return fs.SkipDir
		case !entry.IsDir() && !strings.HasSuffix(name, "_test.go"):
			p.add(path.Join(to, strings.TrimPrefix(name, from)), sdk.Files, name)
		}
		return nil
	})
	p.err = errors.Join(p.err, err)
}

func (p *project) write(dir string) error {
	for name, text := range p.files {
		file := filepath.Join(dir, filepath.FromSlash(name))
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(file, []byte(text), 0o644); err != nil {
			return fmt.Errorf("%w; remove %s before trying again", err, dir)
		}
	}
	return nil
}
