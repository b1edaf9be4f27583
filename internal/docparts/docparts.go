// Package docparts keeps the generated parts of the docs current. A test that calls it fails if a page is stale,
// or with the flag -update-docs rewrites the page.
package docparts

import (
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/brume-edge/brume/internal/must"
)

var update = flag.Bool("update-docs", false, "rewrite the generated parts of the docs")

// Part checks the text between the comments "generated: NAME" and "end" in a Markdown page.
func Part(t *testing.T, path, name, want string) {
	t.Helper()
	page := string(must.Read(t, path))
	at := regexp.MustCompile(`(?s)<!-- generated: ` + name + ` -->\n(.*?)<!-- end -->`).FindStringSubmatchIndex(page)
	if at == nil {
		t.Fatalf("%s has no place for %q", path, name)
	}
	File(t, path, page[:at[2]]+want+page[at[3]:])
}

// File checks a file that is generated as a whole.
func File(t *testing.T, path, want string) {
	t.Helper()
	switch {
	case string(must.Read(t, path)) == want:
	case *update:
		must.OK(t, os.WriteFile(path, []byte(want), 0o644))
	default:
		t.Errorf("%s is stale; run: just docs", path)
	}
}

// Header returns the first two lines of a Markdown table.
func Header(titles ...string) string {
	return Row(titles...) + strings.Repeat("| --- ", len(titles)) + "|\n"
}

// Row returns one line of a Markdown table.
func Row(cells ...string) string {
	row := "|"
	for _, cell := range cells {
		row += " " + strings.ReplaceAll(cell, "|", `\|`) + " |"
	}
	return row + "\n"
}

// Default returns the cell for an option's default, which may be empty.
func Default(value string, required bool) string {
	switch {
	case required:
		return "required"
	case value == "":
		return ""
	}
	return "`" + value + "`"
}
