package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/brume-edge/brume/bench/internal/lab"
)

// powerActor is the node of the job that emits a summary of every reading.
const powerActor = `
[actor.job]
from = ["readings"]
wasm = "power.wasm"
`

// A summary is a result of that job.
type summary struct {
	Machine   string
	Time      time.Time
	Index     int
	Power     float64 `json:"power_kw"`
	Imbalance float64
	Running   bool
}

// summaryOf does the job plainly.
func summaryOf(r lab.Reading) summary {
	total, spread := float64(r.Power[0]+r.Power[1]+r.Power[2]), float64(slices.Max(r.Power[:])-slices.Min(r.Power[:]))
	return summary{r.Key(), r.Time, r.Index, total / 1000, spread / total, r.Switches&1 == 1}
}

// printsSummaries returns a check that there is an exact summary of each reading, and nothing else.
func printsSummaries(readings iter.Seq[lab.Reading], inOrder bool) func(string) error {
	return func(text string) error {
		var got []summary
		for line := range strings.Lines(text) {
			var s summary
			if err := json.Unmarshal([]byte(line), &s); err != nil {
				return fmt.Errorf("result %d is %q: %w", len(got)+1, line, err)
			}
			got = append(got, s)
		}
		if !inOrder {
			slices.SortFunc(got, func(a, b summary) int { return cmp.Compare(a.Index, b.Index) })
		}
		for r := range readings {
			if want := summaryOf(r); len(got) == 0 || got[0] != want {
				return fmt.Errorf("wrong results: number %d differs:\n  got  %v\n  want %v",
					r.Index+1, got[:min(len(got), 1)], want)
			}
			got = got[1:]
		}
		if len(got) > 0 {
			return fmt.Errorf("wrong results: %d too many", len(got))
		}
		return nil
	}
}
