package policy

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// file checks an option that names a file, if it is set.
func (a *audit) file(option []string, name string) {
	if name == "" || a.spec.Unresolved(option) != nil {
		return
	}
	// After a link, the system takes ".." to another place than a cleaned path shows.
	if slices.Contains(strings.Split(name, "/"), "..") {
		a.refuse(option, `a pipeline from another host may not have ".." in a path; write it without`)
		return
	}
	// Records choose the rest of an archive's path, so all that is in its folder must be allowed.
	path, _, isArchive := strings.Cut(name, "{")
	if isArchive {
		path = filepath.Dir(path)
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(a.spec.Dir, path)
	}
	switch real, err := resolve(path); {
	case err == nil && within(real, a.Private):
		a.refuse(option, "%s is among this host's own state or compiled modules; name another file", name)
	case err != nil || !within(real, a.Dirs):
		a.refuse(option, "this host does not let pipelines use the file %s; "+
			"start it with --allow-dir for a folder that holds it", name)
	case isArchive && slices.ContainsFunc(a.Private, func(own string) bool { return holds(real, own) }):
		a.refuse(option, "%s could lead to this host's own state or compiled modules; "+
			"start it with a folder of its own", name)
	}
}

// resolve follows the links in a path whose end need not exist yet. A link to nothing is an error.
func resolve(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return filepath.EvalSymlinks(path)
	}
	parent, err := resolve(filepath.Dir(path))
	return filepath.Join(parent, filepath.Base(path)), err
}

func holds(dir, path string) bool {
	real, err := resolve(path)
	return err == nil && path != "" && within(real, []string{dir})
}

func within(real string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool {
		resolved, err := resolve(dir)
		if err != nil || dir == "" {
			return false
		}
		below, err := filepath.Rel(resolved, real)
		return err == nil && filepath.IsLocal(below)
	})
}
