package e2e

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/brume-edge/brume/internal/must"
)

var sampleName = regexp.MustCompile("`([^`]+)`:\\s*$")

func TestRecipesGiveTheResultsThatTheyShow(t *testing.T) {
	const mostLines = 15
	recipes := strings.Split(string(must.Read(t, filepath.Join(root, "docs", "recipes.md"))), "\n## ")[1:]
	if len(recipes) == 0 {
		t.Fatal("the page has no recipes")
	}
	for _, recipe := range recipes {
		t.Run(lines(recipe)[0], func(t *testing.T) {
			s, parts := newSite(t), blocks(recipe)
			pipeline, results := parts[0].text, parts[len(parts)-1].text
			if n := strings.Count(pipeline, "\n"); n > mostLines || results == "" {
				t.Fatalf("it has %d lines, and the results %q", n, results)
			}
			s.write("recipe.toml", pipeline)
			for _, sample := range parts[1 : len(parts)-1] {
				s.write(sampleName.FindStringSubmatch(sample.before)[1], sample.text)
			}
			s.run(0, "run", "recipe.toml").prints(lines(results)...).neverSaid("WARN")
		})
	}
}
