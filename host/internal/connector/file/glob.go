package file

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brume-edge/brume/host/internal/connector"
)

// maxFiles bounds the files of one input, each of which has a place in its position.
const maxFiles = 50_000

// findFiles lists the files that the patterns match, in their order, each once.
// Unless files may come later, each pattern must match one.
func findFiles(patterns []string, env connector.Env, mayCome bool) ([]*source, error) {
	var files []*source
	seen := map[string]bool{}
	for _, pattern := range patterns {
		matches, err := glob(pattern, env)
		if err != nil {
			return nil, err
		}
		if len(matches) == 0 && !mayCome {
			return nil, fmt.Errorf("no file matches %s; a relative path starts at the pipeline file's folder",
				filepath.Clean(env.Path(pattern)))
		}
		sortRotated(matches)
		for _, f := range matches {
			if !seen[f.path] {
				files, seen[f.path] = append(files, f), true
			}
		}
	}
	if len(files) > maxFiles {
		return nil, fmt.Errorf("paths match %d files, and the limit is %d; move away some that have been read",
			len(files), maxFiles)
	}
	return files, nil
}

func glob(pattern string, env connector.Env) ([]*source, error) {
	path := filepath.Clean(env.Path(pattern))
	info, err := os.Stat(path)
	switch {
	case err == nil && info.IsDir():
		return nil, fmt.Errorf("%s is a folder; to read the files in it, write %q", path, filepath.Join(pattern, "*"))
	case err == nil && !info.Mode().IsRegular():
		return nil, fmt.Errorf(
			"%s is a pipe or a device, which cannot be read again after a restart; use the stdin input", path)
	case err == nil:
		return []*source{newSource(path, info, env)}, nil
	case !errors.Is(err, fs.ErrNotExist):
		return nil, err
	}
	paths, err := filepath.Glob(connector.Env{Dir: escapeGlob(env.Dir)}.Path(pattern))
	if err != nil {
		return nil, fmt.Errorf("%q: %w", pattern, err)
	}
	slices.SortFunc(paths, compareNatural)
	var files []*source
	for _, match := range paths {
		// As in a shell: programs hide a file that they are still writing.
		if isHidden(match) && !isHidden(pattern) {
			continue
		}
		if info, err := os.Stat(match); err == nil && info.Mode().IsRegular() {
			files = append(files, newSource(match, info, env))
		}
	}
	return files, nil
}

func isHidden(path string) bool { return strings.HasPrefix(filepath.Base(path), ".") }

func escapeGlob(dir string) string {
	return strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]", `\`, `\\`).Replace(filepath.ToSlash(dir))
}

// compareNatural orders runs of digits by their value, so that 9.csv precedes 10.csv.
func compareNatural(a, b string) int {
	for x, y := a, b; x != "" && y != ""; {
		restX, restY := strings.TrimLeft(x, "0123456789"), strings.TrimLeft(y, "0123456789")
		order := cmp.Compare(x[0], y[0])
		if restX != x && restY != y {
			m, n := strings.TrimLeft(x[:len(x)-len(restX)], "0"), strings.TrimLeft(y[:len(y)-len(restY)], "0")
			order, x, y = cmp.Or(cmp.Compare(len(m), len(n)), cmp.Compare(m, n)), restX, restY
		} else {
			x, y = x[1:], y[1:]
		}
		if order != 0 {
			return order
		}
		if (x == "") != (y == "") {
			return cmp.Compare(len(x), len(y))
		}
	}
	return cmp.Compare(a, b)
}
