package debs2012

import (
	"os"
	"strings"
	"testing"
)

// The cases of simulator.toml speak for file.toml only while the two have one graph.
func TestOnlyTheInputsDiffer(t *testing.T) {
	graph := func(path string) string {
		text, err := os.ReadFile(path)
		_, rest, found := strings.Cut(string(text), "# Query 1")
		if !found {
			t.Fatalf("%s has no query 1: %v", path, err)
		}
		return rest
	}
	if graph("simulator.toml") != graph("file.toml") {
		t.Error("simulator.toml and file.toml differ below their inputs")
	}
}
