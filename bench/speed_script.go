package main

import (
	"os"
	"path/filepath"

	"github.com/brume-edge/brume/bench/internal/lab"
)

// script runs the job of detect in JavaScript.
func (s *speedTrial) script() (*lab.Contender, error) {
	text, err := os.ReadFile(filepath.Join(s.Root, "sdk/js/examples/changes.js"))
	if err == nil {
		err = s.Write("changes.js", "%s", text)
	}
	if err != nil {
		return nil, err
	}
	return s.detect("script", "readings.jsonl", `script = "changes.js"`, s.plant, s.records)
}
