package build

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	// maxLooked bounds the files that NewerSource looks at.
	maxLooked = 4096
	// copyTime allows for a copy or a checkout, which may write the source just after the module.
	copyTime = 2 * time.Second
)

// NewerSource returns a file in dir that has been edited since the module was built, or "".
func NewerSource(dir, module string) (newer string) {
	built, err := os.Stat(module)
	if err != nil {
		return ""
	}
	root, looked := dir+string(filepath.Separator), 0 // The separator follows a link.
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		// What can't be read isn't compiled either.
		switch looked++; {
		case err != nil || path == root:
		case looked > maxLooked || newer != "":
			return filepath.SkipAll
		case entry.IsDir() && (entry.Name() == "target" || strings.HasPrefix(entry.Name(), ".")):
			return filepath.SkipDir
		case isSource(entry.Name()):
			// A time in the future is from another machine's clock, and building would not cure it.
			if info, err := entry.Info(); err == nil && info.ModTime().Sub(built.ModTime()) > copyTime &&
				time.Since(info.ModTime()) >= 0 {
				newer = path
			}
		}
		return nil
	})
	return newer
}

func isSource(name string) bool {
	if name == "go.mod" || name == "Cargo.toml" {
		return true
	}
	return slices.Contains([]string{".go", ".rs", ".c", ".h"}, filepath.Ext(name)) &&
		!strings.HasSuffix(name, "_test.go")
}
