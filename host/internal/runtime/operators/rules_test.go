package operators

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

// The models of alarm, silence and latest walk through every second, with all of the readings at hand.

// A plantReading is at a whole second. tag is for latest.
type plantReading struct {
	key, tag  string
	at, value int
}

// A plant has three keys that report in bursts, with readings out of order but never late.
type plant struct {
	trial
	// readings are in the order of time and then arrival. end is the time of the last.
	readings []plantReading
	end      int
}

var plantKeys = []string{"a", "b", "c"}

func newPlant(rng *rand.Rand, use, params string) (p plant) {
	jitter, now := pick(rng, 0, 3, 20), 0
	p.text, p.keepsState = fmt.Sprintf(`
[input.in]
%s
max_delay = "%ds"
[actor.rule]
from = ["in"]
use = %q
params = { %s }
[output.out]
from = ["rule"]
`, pick(rng, "", `watermark = "input"`, `watermark = "per_key"`), jitter+pick(rng, 0, 0, 2, 1000), use, params), true
	tags := strings.Split(pick(rng, "xyz", "abcdefghijklmnopqrstuvwxyz"), "")
	for range 120 {
		now += pick(rng, 0, 0, 1, 1, 1, 2, 9)
		r := plantReading{pick(rng, plantKeys...), pick(rng, tags...), now + rng.IntN(jitter+1), rng.IntN(12)}
		p.readings, p.end = append(p.readings, r), max(p.end, r.at)
		p.messages = append(p.messages,
			sample(r.key, int64(r.at)*1e9, fmt.Sprintf(`"tag":%q,"value":%d`, r.tag, r.value)))
	}
	slices.SortStableFunc(p.readings, func(a, b plantReading) int { return cmp.Compare(a.at, b.at) })
	return p
}

// at returns a key's readings of one second.
func (p plant) at(key string, second int) []plantReading {
	return slices.DeleteFunc(slices.Clone(p.readings), func(r plantReading) bool {
		return r.key != key || r.at != second
	})
}

func (p plant) expect(t *testing.T, rng *rand.Rand, want []emitted) {
	t.Helper()
	got := p.run(t, rng)
	p.compare(t, "out", byKey(got["out"]), want, identical)
	p.compare(t, "dead", got["dead"], nil, identical)
}

func ruleResult(key string, second int, members string) emitted {
	t := int64(second) * 1e9
	return emitted{key: key, time: t, payload: fmt.Sprintf(`{"key":%q,"time":%q,%s}`, key, stamp(t), members)}
}

func alarmTrial(rng *rand.Rand) (p plant, want []emitted) {
	const high, low = 7, 3
	band, on, off := rng.IntN(4), pick(rng, 0, 1, 4), pick(rng, 0, 2, 5)
	p = newPlant(rng, "alarm", fmt.Sprintf(
		`field = "value", high = %d, low = %d, deadband = %d, on_delay = "%ds", off_delay = "%ds"`,
		high, low, band, on, off))
	delays := map[string]int{"high": on, "low": on, "normal": off}
	for _, key := range plantKeys {
		state, level, since, value := "normal", "normal", 0, 0
		for second := range p.end + 1 {
			follow := func() {
				if level != state && second-since == delays[level] {
					state = level
					want = append(want, ruleResult(key, second, fmt.Sprintf(`"state":%q,"value":%d`, state, value)))
				}
			}
			for _, r := range p.at(key, second) {
				next := "normal"
				if r.value > high || level == "high" && r.value > high-band {
					next = "high"
				} else if r.value < low || level == "low" && r.value < low+band {
					next = "low"
				}
				if next != level {
					follow()
					level, since = next, second
				}
				value = r.value
				follow()
			}
			follow()
		}
	}
	return p, want
}

func silenceTrial(rng *rand.Rand) (p plant, want []emitted) {
	after := pick(rng, 1, 4, 10, 25)
	p = newPlant(rng, "silence", fmt.Sprintf(`after = "%ds"`, after))
	for _, key := range plantKeys {
		last, silent := -1, false
		for second := range p.end + 1 {
			heard := len(p.at(key, second)) > 0
			if heard && silent || !heard && last >= 0 && second == last+after {
				silent = !heard
				want = append(want, ruleResult(key, second, fmt.Sprintf(`"state":%q,"last_seen":%q`,
					map[bool]string{true: "silent", false: "reporting"}[silent], stamp(int64(last)*1e9))))
			}
			if heard {
				last = second
			}
		}
	}
	return p, want
}

func latestTrial(rng *rand.Rand) (p plant, want []emitted) {
	every, staleAfter, params := pick(rng, 0, 1, 7), pick(rng, 0, 3, 12), `name = "tag"`
	if every > 0 {
		params += fmt.Sprintf(`, every = "%ds"`, every)
	}
	if staleAfter > 0 {
		params += fmt.Sprintf(`, stale_after = "%ds"`, staleAfter)
	}
	p = newPlant(rng, "latest", params)
	for _, key := range plantKeys {
		tags, wasFresh := map[string]plantReading{}, false
		for second := range p.end + 1 {
			row := func() {
				var members []string
				fresh := false
				for _, name := range slices.Sorted(maps.Keys(tags)) {
					value := "null"
					if staleAfter == 0 || second-tags[name].at <= staleAfter {
						value, fresh = fmt.Sprint(tags[name].value), true
					}
					members = append(members, fmt.Sprintf("%q:%s", name, value))
				}
				result := ruleResult(key, second, strings.Join(members, ","))
				if strings.Contains(result.payload, "null") {
					result.meta = "brume_gap=true "
				}
				if fresh || wasFresh {
					want = append(want, result)
				}
				wasFresh = fresh
			}
			for _, r := range p.at(key, second) {
				if tags[r.tag], wasFresh = r, true; every == 0 {
					row()
				}
			}
			if every > 0 && second%every == 0 {
				row()
			}
		}
	}
	return p, want
}

var ruleTrials = map[string]func(*rand.Rand) (plant, []emitted){
	"alarm": alarmTrial, "silence": silenceTrial, "latest": latestTrial,
}

func TestRulesGiveTheAnswerOfOrderedReadings(t *testing.T) {
	for name, newTrial := range ruleTrials {
		t.Run(name, func(t *testing.T) {
			eachSeed(t, 60, func(t *testing.T, rng *rand.Rand) {
				p, want := newTrial(rng)
				p.expect(t, rng, want)
			})
		})
	}
}

func TestTheResultsOfRulesAreNeverLate(t *testing.T) {
	for name, newTrial := range ruleTrials {
		t.Run(name, func(t *testing.T) {
			eachSeed(t, 20, func(t *testing.T, rng *rand.Rand) {
				p, want := newTrial(rng)
				p.text = strings.Replace(p.text, `from = ["rule"]`, `from = ["sorted"]`, 1) +
					"[actor.sorted]\nfrom = [\"rule\"]\nuse = \"reorder\"\n"
				p.compare(t, "sorted", byKey(p.play(t, rng)["out"]), want, identical)
			})
		})
	}
}

func TestRulesAgreeLinkedAndAsModules(t *testing.T) {
	rng, modules := rand.New(rand.NewPCG(1, 0)), asModules(t)
	for _, name := range slices.Sorted(maps.Keys(ruleTrials)) {
		p, want := ruleTrials[name](rng)
		if p.guest = modules; len(want) == 0 {
			t.Fatalf("nothing to compare for\n%s", p.text)
		}
		p.compare(t, name, byKey(p.play(t, nil)["out"]), want, identical)
	}
}

func TestDetectRepeatsSteadyValues(t *testing.T) {
	eachSeed(t, 40, func(t *testing.T, rng *rand.Rand) {
		first, heartbeat := pick(rng, false, true), time.Duration(pick(rng, 1, 5, 20))*time.Second
		tr := trial{keepsState: true, text: fmt.Sprintf(`
[input.in]
[actor.changes]
from = ["in"]
use = "detect"
params = { fields = ["v"], first = %v, heartbeat = %q }
[output.out]
from = ["changes"]
`, first, heartbeat)}
		var want []emitted
		values, reported := map[string]int{}, map[string]int{}
		for second := range 150 {
			key := pick(rng, plantKeys...)
			was, known := values[key]
			value := pick(rng, was, was, was, rng.IntN(3))
			tr.messages = append(tr.messages, sample(key, int64(second)*1e9, fmt.Sprintf(`"v":%d`, value)))
			changes := fmt.Sprintf(`"changes":{"v":%d}`, value)
			switch {
			case !known && !first:
			case !known || value != was:
				want = append(want, ruleResult(key, second, changes))
			case time.Duration(second-reported[key])*time.Second >= heartbeat:
				want = append(want, ruleResult(key, second, changes+`,"heartbeat":true`))
			default:
				continue
			}
			values[key], reported[key] = value, second
		}
		tr.compare(t, "out", tr.run(t, rng)["out"], want, identical)
	})
}
