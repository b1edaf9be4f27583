package cases

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brume-edge/brume/host/internal/base/atomicfile"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
)

// Update rewrites the file so that it expects what came, and changes nothing else.
func (f *File) Update(found []Difference) error {
	var settings []pipeline.Setting
	for _, d := range found {
		settings = append(settings, pipeline.Setting{Path: d.path, Value: d.updated()})
	}
	text, err := f.doc.With(settings)
	if err != nil {
		return err
	}
	if len(text) > pipeline.MaxFileSize {
		return fmt.Errorf("%s would be larger than %s, so it is left as it is; send fewer records",
			f.Path, pipeline.FormatSize(pipeline.MaxFileSize))
	}
	if _, err := pipeline.ParseDocument(f.Path, text); err != nil {
		return fmt.Errorf("%s is left as it is, since it could not be rewritten: %w", f.Path, err)
	}
	return replaceFile(f.Path, text)
}

// updated returns what came, in TOML. The records that were right keep their spelling.
func (d Difference) updated() string {
	var items []item
	for _, h := range d.hunks() {
		items = append(items, h.equal...)
		for _, it := range h.extra {
			if d.letters {
				// A trap's later lines hold its stack, which changes with every edit.
				fields := it.members()
				cause, _, _ := strings.Cut(fmt.Sprint(fields["error"]), "\n")
				it.text = `{"node":` + jsonText(fields["node"]) + `,"error":` + jsonText(cause) + `}`
			}
			items = append(items, it)
		}
	}
	if len(items) == 0 {
		return "[]"
	}
	var text strings.Builder
	if slices.ContainsFunc(items, func(it item) bool {
		return !it.isJSON || strings.Contains(it.text, "'''") || strings.Contains(it.text, "\x7f")
	}) {
		for _, it := range items {
			// JSON's escapes are all TOML's too.
			text.WriteString("  " + strings.ReplaceAll(jsonText(it.text), "\x7f", `\u007f`) + ",\n")
		}
		return "[\n" + text.String() + "]"
	}
	for _, it := range items {
		text.WriteString(it.text + "\n")
	}
	return "'''\n" + text.String() + "'''"
}

// replaceFile keeps the file's mode, and any link to it.
func replaceFile(path string, content []byte) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, content, info.Mode())
}
