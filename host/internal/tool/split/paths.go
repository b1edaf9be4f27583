package split

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector"
)

var (
	// leadingVariable matches a variable at the start of a path, with its default if that is plain.
	leadingVariable = regexp.MustCompile(`^(\$\{\w+)(?::-([^${}]*))?(\}.*)$`)
	// readsFiles matches the ways in which Bloblang, and a schema's address, name a relative file.
	readsFiles = regexp.MustCompile(`(?m)(\bfile(_rel)?\(\s*(path:\s*)?|^\s*(import|from)\s+)"[^/]|file://[^/]`)
)

// namesFile reports whether an option of a component is a file's path.
func namesFile(key string, role connector.Role, text string) bool {
	switch role {
	case connector.File, connector.Glob:
		return true
	case connector.Program:
		return strings.Contains(text, "/") && !strings.HasPrefix(text, "${!")
	case connector.Socket:
		return !strings.ContainsAny(text, ":@$")
	default:
		return strings.HasSuffix(key, "_file")
	}
}

// ownFile returns the file that an option names, if it is one that travels with the pipeline.
func (s *splitter) ownFile(path []string, text string) (_ string, ok bool) {
	if !filepath.IsAbs(text) {
		text = filepath.Join(s.spec.Dir, text)
	}
	return text, slices.ContainsFunc(s.spec.Files(), func(f pipeline.File) bool {
		return f.Path == text && f.Option[1] == path[1] && slices.Contains(f.Option, path[len(path)-1])
	})
}

// relocateText rewrites an option that names a file so that it works from the new folder, or warns if it can't.
func (s *splitter) relocateText(p *part, path []string, text string) string {
	key, role := path[len(path)-1], s.connectors.Role(path[len(path)-2], path[len(path)-1])
	inComponent := len(path) >= 4 && path[2] != "params" && !slices.Contains(path[2:], "headers")
	if inComponent && role == connector.Program && s.spec.Dir != s.result.out {
		s.result.warn("%s now runs in the parts' folder; copy there any file that it finds by a relative path",
			strings.Join(path, "."))
	}
	if !inComponent || !namesFile(key, role, text) {
		if readsFiles.MatchString(text) && s.spec.Dir != s.result.out {
			s.result.warn("%s reads a file by a relative path, which now starts at the parts' folder; "+
				"copy the file there", strings.Join(path, "."))
		}
		return text
	}
	text = s.rebase(path, text)
	fixed := text
	if m := leadingVariable.FindStringSubmatch(text); m != nil && m[2] != "" {
		fixed = m[2] + m[3][1:]
	}
	if i := strings.IndexAny(fixed, "$*?["); i >= 0 {
		fixed = fixed[:i]
	}
	if dir := filepath.ToSlash(filepath.Dir(fixed)); fixed != "" && !filepath.IsAbs(dir) &&
		!slices.Contains(p.dataDirs, dir) {
		p.dataDirs = append(p.dataDirs, dir)
	}
	return text
}

// rebase makes a relative path start at the new folder.
func (s *splitter) rebase(path []string, text string) string {
	back := s.wayBack()
	move := func(name string) string {
		switch {
		case name == "" || filepath.IsAbs(name) || back == ".":
			return name
		case strings.Contains(name, "$"): // Cleaning could change what is within the braces.
			return back + "/" + name
		case !strings.HasPrefix(name, "./"):
			return filepath.ToSlash(filepath.Join(back, name))
		}
		return back + name[1:]
	}
	if !strings.HasPrefix(text, "${") {
		return move(text)
	}
	if m := leadingVariable.FindStringSubmatch(text); m != nil && m[2] != "" {
		return m[1] + ":-" + move(m[2]) + m[3]
	}
	if back != "." && !strings.HasSuffix(text, ":-}") {
		s.result.warn("%s is only known when it runs; a relative path there now starts at the parts' folder",
			strings.Join(path, "."))
	}
	return text
}

// wayBack is the relative path from the new folder to the pipeline's. It does not resolve symbolic links.
func (s *splitter) wayBack() string {
	back, err := filepath.Rel(s.result.out, s.spec.Dir)
	if err != nil {
		back = s.spec.Dir
	}
	return filepath.ToSlash(back)
}
