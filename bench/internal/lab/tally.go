package lab

import (
	"bytes"
	"fmt"
	"iter"
	"os"
	"strings"

	"github.com/brume-edge/brume/bench/actors/tally"
)

// TallyActor gives a result for each reading that depends on all the earlier readings of its key.
const TallyActor = `
[actor.job]
from = ["readings"]
wasm = "tally.wasm"
`

// DropRepeats keeps the first message of each brume_id. A repeat must have the same payload.
func DropRepeats(messages []Message) (records []string, repeats int, err error) {
	seen := map[string][]byte{}
	for _, m := range messages {
		first, repeated := seen[m.ID]
		switch {
		case m.ID == "":
			return nil, 0, fmt.Errorf("%s has no %s", m.Payload, idName)
		case !repeated:
			seen[m.ID], records = m.Payload, append(records, spellTally(string(m.Payload)+"\n"))
		case bytes.Equal(first, m.Payload):
			repeats++
		default:
			return nil, 0, fmt.Errorf("%s %s was given to both %s and %s", idName, m.ID, first, m.Payload)
		}
	}
	return records, repeats, nil
}

// spellTally puts a space after the key, as ByKey wants, and keeps every other byte.
func spellTally(line string) string { return strings.Replace(line, ",", " ", 1) }

// TallyLines splits TallyActor's output into records that compare with those of TalliesOf.
func TallyLines(text string) (records []string) {
	for line := range strings.Lines(text) {
		records = append(records, spellTally(line))
	}
	return records
}

// UnbrokenTallies runs the actor over the readings in one go, and checks the results against TalliesOf.
func (l *Lab) UnbrokenTallies(readings iter.Seq[Reading]) ([]string, error) {
	const name = "unbroken.jsonl"
	defer os.Remove(l.Path(name))
	if _, err := l.AppendReadings(name, readings); err != nil {
		return nil, err
	}
	if err := l.Pipeline("unbroken", FileJob, name, TallyActor); err != nil {
		return nil, err
	}
	run, err := l.Measure(l.Fresh("unbroken"))
	if err != nil {
		return nil, err
	}
	results := TallyLines(run.Stdout)
	return results, SameRecords(results, TalliesOf(readings))
}

// TalliesOf computes TallyActor's results without Brume.
func TalliesOf(readings iter.Seq[Reading]) (results []string) {
	chains, indexes := map[int]int64{}, map[int][]int{}
	for r := range readings {
		chain, seen, lagged := tally.Mix(chains[r.machine], int64(r.Index)), append(indexes[r.machine], r.Index), 0
		if chains[r.machine], indexes[r.machine] = chain, seen; len(seen) > tally.Lag {
			lagged = seen[len(seen)-1-tally.Lag]
		}
		const line = `{"key":%q,"index":%d,"count":%d,"chain":%d,"lagged":%d}` + "\n"
		results = append(results, spellTally(fmt.Sprintf(line, r.Key(), r.Index, len(seen), chain, lagged)))
	}
	return results
}
