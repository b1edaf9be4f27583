package file

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// rotationSuffix is a count such as .2, or a date such as -20240501 or .2024-05-01_13.
var rotationSuffix = regexp.MustCompile(`\.(0|[1-9]\d{0,2})$|[.-]\d{4}[\d._T-]*$`)

// rotationInfix is a count or a date before the extension, as in press.1.csv or press-2024-05-01.csv.
var rotationInfix = regexp.MustCompile(`(\.(?:0|[1-9]\d{0,2})|[.-]\d{4}-?\d\d-?\d\d[\d_T-]*)(\.[A-Za-z]+)$`)

// A rotation is what a file's name says of its place among the generations of one log.
type rotation struct {
	// log is the path that the writer uses.
	log string
	// age is 0 for the writer's own file, and greater for older ones. Dated names all have the greatest.
	age int
}

func parseRotation(path string) rotation {
	const dated = 2000
	r := rotation{log: path}
	if isGzip(path) {
		r = rotation{path[:len(path)-len(".gz")], 1}
	}
	if match := rotationSuffix.FindStringSubmatch(filepath.Base(r.log)); match != nil {
		r = rotation{strings.TrimSuffix(r.log, match[0]), dated}
		if count, err := strconv.Atoi(match[1]); err == nil {
			r.age = 2 + count
		}
	}
	return r
}

// sortRotated sets each file's rotation, and brings the generations of each log together, oldest first.
// A name such as part.1 counts as rotated only beside a file named part, and press.1.csv only beside press.csv.
func sortRotated(files []*source) {
	present := map[string]bool{}
	for _, s := range files {
		present[s.path] = true
	}
	first := map[string]int{}
	for i, s := range files {
		s.rotation = parseRotation(s.path)
		if !present[s.log] && !strings.ContainsFunc(filepath.Ext(s.log), unicode.IsLetter) {
			s.rotation = rotation{log: s.path}
		}
		if match := rotationInfix.FindStringSubmatch(filepath.Base(s.log)); match != nil {
			if log := strings.TrimSuffix(s.log, match[0]) + match[2]; present[log] {
				s.rotation = parseRotation(log + match[1])
			}
		}
		if _, ok := first[s.log]; !ok {
			first[s.log] = i
		}
	}
	slices.SortStableFunc(files, func(a, b *source) int {
		if a.log != b.log {
			return cmp.Compare(first[a.log], first[b.log])
		}
		return cmp.Or(cmp.Compare(b.age, a.age), compareNatural(a.path, b.path))
	})
}
