package benthos

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/redpanda-data/benthos/v4/public/bloblang"
)

// A folder is the whole file system, with relative paths starting at the folder.
type folder string

func (f folder) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(string(f), name)
}

func (f folder) Open(name string) (fs.File, error)     { return f.OpenFile(name, os.O_RDONLY, 0) }
func (f folder) Stat(name string) (fs.FileInfo, error) { return os.Stat(f.path(name)) }
func (f folder) Remove(name string) error              { return os.Remove(f.path(name)) }

func (f folder) MkdirAll(name string, perm fs.FileMode) error { return os.MkdirAll(f.path(name), perm) }

func (f folder) OpenFile(name string, flag int, perm fs.FileMode) (fs.File, error) {
	file, err := os.OpenFile(f.path(name), flag, perm)
	if err != nil {
		return nil, err
	}
	return file, nil
}

func (f folder) read(name string) ([]byte, error) { return os.ReadFile(f.path(name)) }

// bloblang returns the language with imports, file and file_rel starting at the folder.
func (f folder) bloblang() *bloblang.Environment {
	spec := bloblang.NewPluginSpec().Impure().
		Param(bloblang.NewStringParam("path")).
		Param(bloblang.NewBoolParam("no_cache").Default(false))
	file := func(args *bloblang.ParsedParams) (bloblang.Function, error) {
		name, err := args.GetString("path")
		if err != nil {
			return nil, err
		}
		if always, _ := args.GetBool("no_cache"); always {
			return func() (any, error) { return f.read(name) }, nil
		}
		content, err := f.read(name)
		return func() (any, error) { return content, nil }, err
	}
	names := []string{"file", "file_rel"}
	env := bloblang.GlobalEnvironment().WithoutFunctions(names...).WithCustomImporter(f.read)
	for _, name := range names {
		_ = env.RegisterFunctionV2(name, spec, file) // It fails only for a malformed name or spec.
	}
	return env
}
