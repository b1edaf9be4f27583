package operators

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

const patternPipeline = `
[input.in]
watermark = "input"
max_delay = "%ds"
[actor.found]
from = ["in"]
use = "pattern"
params = { within = "%ds", overlap = %q, max_partial = 10000, steps = [%s] }
`

func randomSteps(rng *rand.Rand) []modelStep {
	steps := make([]modelStep, 1+rng.IntN(4))
	for i := range steps {
		s := modelStep{
			letters: pick(rng, "a", "b", "c", "ab", "bc", "abc"), above: -1, absent: i > 0 && rng.IntN(4) == 0,
		}
		if earlier := rng.IntN(4); earlier < i && !steps[earlier].absent {
			s.above = earlier
		}
		if !s.absent {
			s.min, s.directly = pick(rng, 1, 1, 1, 2, 3), rng.IntN(4) == 0
			if s.max = s.min; i < len(steps)-1 {
				s.max += pick(rng, 0, 0, 1, 2)
			}
			s.distinct = s.max > 1 && rng.IntN(2) == 0
		}
		steps[i] = s
	}
	return steps
}

func (s modelStep) toml(place int) string {
	where := "(is == '" + strings.Join(strings.Split(s.letters, ""), "' || is == '") + "')"
	if s.above >= 0 {
		where += fmt.Sprintf(" && v > s%d.v", s.above)
	}
	text := fmt.Sprintf(`{ name = "s%d", where = %q`, place, where)
	if s.absent {
		return text + ", absent = true },"
	}
	if s.directly {
		text += `, follows = "directly"`
	}
	if s.distinct {
		text += `, distinct = "v"`
	}
	return text + fmt.Sprintf(", min = %d, max = %d },", s.min, s.max)
}

// patternTrial returns a trial of a random pattern, and what it must emit for each key in turn.
func patternTrial(rng *rand.Rand) (tr trial, matches, late []emitted) {
	overlap, delay := pick(rng, "skip", "allow"), pick[int64](rng, 0, 1, 3, 1000)
	model := patternModel{steps: randomSteps(rng), within: pick[int64](rng, 2, 5, 8), overlap: overlap == "allow"}
	var steps string
	for i, s := range model.steps {
		steps += s.toml(i)
	}
	tr.text = fmt.Sprintf(patternPipeline, delay, model.within, overlap, steps) + fmt.Sprintf(followedByWindow, "found")

	onTime, latest := map[string][]event{}, int64(0)
	for i := range 80 {
		e := event{key: pick(rng, "p", "q"), at: int64(i/3 + rng.IntN(4)), is: pick(rng, "a", "b", "c"), v: rng.IntN(4)}
		m := sample(e.key, e.at*1e9, fmt.Sprintf(`"i":%d,"is":%q,"v":%d`, i, e.is, e.v))
		tr.messages, e.payload, latest = append(tr.messages, m), string(m.Payload), max(latest, e.at)
		if e.at < latest-delay {
			late = append(late, emitted{key: e.key, time: e.at * 1e9, payload: e.payload})
		} else {
			onTime[e.key] = append(onTime[e.key], e)
		}
	}
	for _, key := range []string{"p", "q"} {
		model.events = slices.SortedStableFunc(slices.Values(onTime[key]), func(a, b event) int {
			return cmp.Compare(a.at, b.at)
		})
		matches = append(matches, model.matches()...)
	}
	return tr, matches, late
}

func TestPatternReportsWhatAnExhaustiveSearchDoes(t *testing.T) {
	fruitful := 0
	const seeds = 150
	eachSeed(t, seeds, func(t *testing.T, rng *rand.Rand) {
		tr, matches, late := patternTrial(rng)
		got := tr.play(t, rng)
		tr.compare(t, "out", byKey(got["out"]), matches, identical)
		tr.compare(t, "late", got["late"], late, identical)
		tr.compare(t, "missed", got["missed"], nil, identical)
		fruitful += min(len(matches), 1)
	})
	if !t.Failed() && fruitful < seeds/2 {
		t.Errorf("only %d of %d patterns had a match, which proves little", fruitful, seeds)
	}
}
