package main

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/brume-edge/brume/bench/internal/lab"
)

func TestSummariesMustBeExact(t *testing.T) {
	readings := lab.DEBSPlant(1).Readings(2)
	var lines []string
	for r := range readings {
		line, _ := json.Marshal(summaryOf(r))
		lines = append(lines, string(line)+"\n")
	}
	whole, swapped := lines[0]+lines[1], lines[1]+lines[0]
	if err := printsSummaries(readings, false)(swapped); err != nil {
		t.Error(err)
	}
	check := printsSummaries(readings, true)
	if err := check(whole); err != nil {
		t.Error(err)
	}
	if i := slices.IndexFunc([]string{lines[0], whole + lines[1], swapped, strings.Replace(whole, "35.", "36.", 1)},
		func(text string) bool { return check(text) == nil }); i >= 0 {
		t.Errorf("damage %d went unnoticed", i)
	}
}
