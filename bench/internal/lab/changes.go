package lab

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"
)

// DetectActor is the node of the change-detection job. It takes the line that names its code.
const DetectActor = `
[actor.job]
from = ["readings"]
%s
params = { fields = ["bm05", "bm06", "bm07", "bm08", "bm09", "bm10"] }
`

const DetectModule = `wasm = "detect.wasm"`

// A Change is a result of DetectActor.
type Change struct {
	Key     string
	Time    time.Time
	Changes map[string]int
}

// String is the same for all spellings of a change.
func (c Change) String() string {
	return fmt.Sprint(c.Key, " ", c.Time.Format(time.RFC3339Nano), " ", c.Changes)
}

// ChangesIn computes the expected changes without Brume, for a number of passes over the readings.
func ChangesIn(readings iter.Seq[Reading], passes int) (changes []string) {
	last := map[int]uint8{}
	for range passes {
		for r := range readings {
			if was, seen := last[r.machine]; seen && was != r.Switches {
				c := Change{r.Key(), r.Time, map[string]int{}}
				for i, name := range Watched {
					if (was^r.Switches)>>i&1 == 1 {
						c.Changes[name] = int(r.Switches >> i & 1)
					}
				}
				changes = append(changes, c.String())
			}
			last[r.machine] = r.Switches
		}
	}
	return changes
}

// PrintsAs returns a check that some JSON lines, each read as a T, are the wanted ones.
func PrintsAs[T fmt.Stringer](want []string) func(string) error {
	return func(text string) error {
		got, err := LinesAs[T](text)
		if err != nil {
			return err
		}
		return SameRecords(got, want)
	}
}

// LinesAs reads each JSON line as a T, and returns those as strings.
func LinesAs[T fmt.Stringer](text string) (records []string, err error) {
	for line := range strings.Lines(text) {
		var record T
		if err := json.Unmarshal([]byte(line), &record); err != nil {
			return nil, fmt.Errorf("result %d is %q: %w", len(records)+1, line, err)
		}
		records = append(records, record.String())
	}
	return records, nil
}

// SameRecords describes the first difference, if there is one.
func SameRecords(got, want []string) error {
	if len(want) == 0 {
		return errors.New("this input has no results to check; make it larger")
	}
	at := func(records []string, i int) string {
		if i < len(records) {
			return records[i]
		}
		return "nothing"
	}
	for i := range max(len(got), len(want)) {
		if i >= len(got) || i >= len(want) || got[i] != want[i] {
			return fmt.Errorf("wrong results: got %d and want %d, and number %d differs:\n  got  %s\n  want %s",
				len(got), len(want), i+1, at(got, i), at(want, i))
		}
	}
	return nil
}

// ByKey sorts records by their first word, and keeps the order of those that share it.
func ByKey(records []string) []string {
	groups := map[string][]string{}
	for _, record := range records {
		key, _, _ := strings.Cut(record, " ")
		groups[key] = append(groups[key], record)
	}
	sorted := make([]string, 0, len(records))
	for _, key := range slices.Sorted(maps.Keys(groups)) {
		sorted = append(sorted, groups[key]...)
	}
	return sorted
}
