package operators

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/internal/must"
)

const (
	heldPipeline = `
[input.in]
max_delay = %q
watermark = %q
[actor.w]
from = ["in"]
use = "window"
[actor.w.params]
%s
hold = %q
max_values = 3
[actor.w.params.aggregates]
n = "count()"
median = "quantile(v, 0.5)"
mean = "time_mean(v)"
area = "integral(v)"
states = "time_in(s)"
made = "delta(c)"
wrapped = "delta(c, 16)"
[output.out]
from = ["w"]
[output.late]
from = ["w.late"]
`
	heldMaxValues = 3
)

// A heldRecord has some of the fields v, s and c. NaN stands for the start of a gap.
type heldRecord struct {
	key          string
	t, watermark int64
	fields       map[string]float64
}

// A heldTrial is a trial with its records and windows in the model's terms.
type heldTrial struct {
	trial
	records []heldRecord
	hold    int64
	// windows has the start and end of each, in order.
	windows [][2]int64
}

type heldShape struct {
	params              string
	size, slide, offset time.Duration
	instant             func(int64) int64
	// There are so many records about a step apart from start, out of order by up to jitter steps, with slack steps of
	// max_delay.
	start                  int64
	step                   time.Duration
	records, jitter, slack int
}

func randomHeldShape(rng *rand.Rand) heldShape {
	s := heldShape{instant: inUTC, start: beforeTheEpoch, step: time.Second, records: 160}
	s.size, s.slide, s.offset, s.params = randomGrid(rng)
	s.jitter, s.slack = pick(rng, 0, 5, 30), pick(rng, 0, 2, 10, 40, 200)
	return s
}

func newHeldTrial(rng *rand.Rand, s heldShape) heldTrial {
	delay, watermark := time.Duration(s.slack)*s.step, pick(rng, "input", "per_key", "auto")
	hold := time.Duration(pick(rng, 1, 7, 30, 500)) * s.step
	h := heldTrial{hold: int64(hold)}
	// A counter's last value outlasts the input.
	h.trial = trial{text: fmt.Sprintf(heldPipeline, delay, watermark, s.params, hold), keepsState: true}
	latest, now := map[string]int64{}, s.start
	for range s.records {
		if now += int64(rng.IntN(2)) * int64(s.step); rng.IntN(s.records/3) == 0 {
			now += int64(rng.IntN(60)) * int64(s.step)
		}
		r := heldRecord{key: pick(rng, "a", "a", "a", "a", "a", "b", "b", "c"), t: now, fields: map[string]float64{}}
		if rng.IntN(3) == 0 {
			r.t -= int64(rng.IntN(s.jitter+1))*int64(s.step) + rng.Int64N(2)*int64(min(s.jitter, 1))
		}
		clock := map[bool]string{true: r.key}[watermark != "input"]
		if was, ok := latest[clock]; !ok || r.t > was {
			latest[clock] = r.t
		}
		r.watermark = latest[clock] - int64(delay)
		values := []float64{float64(rng.IntN(30)-8) / pick(rng, 1., 10.), float64(rng.IntN(5)), float64(rng.IntN(16))}
		var members []string
		gap := rng.IntN(3) == 0
		for i, field := range []string{"v", "s", "c"} {
			if roll := rng.IntN(6); roll < 3 {
				r.fields[field], members = values[i], append(members, fmt.Sprintf("%q:%v", field, values[i]))
			} else if roll == 3 {
				if members = append(members, fmt.Sprintf("%q:null", field)); gap {
					r.fields[field] = math.NaN()
				}
			}
		}
		m := sample(r.key, r.t, members...)
		if gap {
			m.Meta = record.Meta{{Name: "brume_gap", Value: []byte("true"), Local: true}}
		}
		h.records, h.messages = append(h.records, r), append(h.messages, m)
	}
	margin := int64(min(s.size*100, 48*time.Hour)+s.size+s.slide+s.offset.Abs()) + int64(s.jitter+1)*int64(s.step)
	for edge := (s.start-margin)/int64(s.slide)*int64(s.slide) + int64(s.offset); edge < now+margin; {
		h.windows = append(h.windows, [2]int64{s.instant(edge), s.instant(edge + int64(s.size))})
		edge += int64(s.slide)
	}
	return h
}

// A modelReading was taken at t. It holds from then, or if it was late, from the last window's end before it came.
type modelReading struct {
	t, from int64
	value   float64
}

// A heldKey is all that the model knows of a key.
type heldKey struct {
	readings map[string][]modelReading
	counted  []heldRecord
}

// admit sorts out the late records, and gathers the readings of each key.
func (h heldTrial) admit() (keys map[string]*heldKey, late []emitted) {
	keys = map[string]*heldKey{}
	for i, r := range h.records {
		k := cmp.Or(keys[r.key], &heldKey{readings: map[string][]modelReading{}})
		keys[r.key] = k
		closed, inAny, inOpen := int64(math.MinInt64), false, false
		for _, w := range h.windows {
			if w[1] <= r.watermark {
				closed = w[1]
			}
			if w[0] <= r.t && r.t < w[1] {
				inAny, inOpen = true, inOpen || w[1] > r.watermark
			}
		}
		overtaken := func(field string) bool {
			return slices.ContainsFunc(k.readings[field], func(m modelReading) bool {
				return r.t < m.t && m.t <= r.watermark
			})
		}
		isLate := inAny && !inOpen
		for field := range r.fields {
			isLate = isLate || r.t < closed || overtaken(field)
		}
		for field, value := range r.fields {
			if !overtaken(field) && (!isLate || field != "c") {
				k.readings[field] = append(k.readings[field], modelReading{r.t, max(r.t, closed), value})
			}
		}
		if isLate {
			late = append(late, emitted{key: r.key, time: r.t, payload: string(h.messages[i].Payload)})
		} else {
			k.counted = append(k.counted, r)
		}
	}
	for _, k := range keys {
		for _, readings := range k.readings {
			slices.SortStableFunc(readings, func(a, b modelReading) int { return cmp.Compare(a.t, b.t) })
		}
	}
	return keys, late
}

// result works out one window from scratch. Time ends at last.
func (h heldTrial) result(k *heldKey, start, end, last int64) (out map[string]any, empty bool) {
	seen, n := map[string]bool{}, 0
	var values []float64
	for _, r := range k.counted {
		if start <= r.t && r.t < end && r.watermark < end {
			n++
			for field, value := range r.fields {
				if math.IsNaN(value) {
					continue
				}
				if seen[field] = true; field == "v" {
					values = append(values, value)
				}
			}
		}
	}
	var area, seconds, made, wrapped float64
	states := map[string]float64{}
	for field, readings := range k.readings {
		before := math.NaN()
		for i, r := range readings {
			if math.IsNaN(r.value) {
				continue
			}
			until := min(r.t+h.hold, end, last)
			if i+1 < len(readings) {
				until = min(until, readings[i+1].from)
			}
			if held := float64(until-max(r.from, start)) / 1e9; held > 0 {
				switch seen[field] = true; field {
				case "v":
					area, seconds = area+r.value*held, seconds+held
				case "s":
					states[fmt.Sprint(r.value)] += held
				}
			}
			if field == "c" && !math.IsNaN(before) && start <= r.t && r.t < end {
				if step := r.value - before; step >= 0 {
					made, wrapped = made+step, wrapped+step
				} else {
					made, wrapped = made+r.value, wrapped+step+16
				}
			}
			before = r.value
		}
	}
	out = map[string]any{
		"start": stamp(start), "end": stamp(end), "n": n, "states": states,
		"median": nil, "mean": nil, "area": nil, "made": nil, "wrapped": nil,
	}
	if slices.Sort(values); len(values) > 0 {
		out["median"] = values[(len(values)-1)/2]
	}
	if seen["v"] {
		out["area"] = area
	}
	if seconds > 0 {
		out["mean"] = area / seconds
	}
	if seen["c"] {
		out["made"], out["wrapped"] = made, wrapped
	}
	for i, state := range slices.Sorted(maps.Keys(states)) {
		if i >= heldMaxValues {
			delete(states, state)
			out["truncated"] = []string{"states"}
		}
	}
	return out, n == 0 && len(seen) == 0
}

func (h heldTrial) expect(t *testing.T, got outputs) {
	t.Helper()
	keys, late := h.admit()
	last := slices.MaxFunc(h.records, func(a, b heldRecord) int { return cmp.Compare(a.t, b.t) }).t
	var want []emitted
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		for _, w := range h.windows {
			if out, empty := h.result(keys[key], w[0], w[1], last); !empty {
				out["key"] = key
				payload, err := json.Marshal(out)
				must.OK(t, err)
				want = append(want, emitted{key: key, time: w[1] - 1, payload: string(payload)})
			}
		}
	}
	h.compare(t, "late", got["late"], late, func(got, want emitted) bool { return got.payload == want.payload })
	h.compare(t, "out", byKey(got["out"]), want, sameResult)
	h.compare(t, "dead", got["dead"], nil, identical)
}

func TestValuesThatHold(t *testing.T) {
	eachSeed(t, 100, func(t *testing.T, rng *rand.Rand) {
		h := newHeldTrial(rng, randomHeldShape(rng))
		h.expect(t, h.run(t, rng))
	})
}

func TestValuesHoldAcrossChangesOfTheClocks(t *testing.T) {
	eachSeed(t, 40, func(t *testing.T, rng *rand.Rand) {
		s := randomHeldShape(rng)
		var change time.Time
		s.size, s.slide, s.offset, s.params, change, s.instant = randomLocalGrid(t, rng)
		s.step = pick(rng, 5*time.Minute, 15*time.Minute)
		s.start = change.Add(-50 * s.step).UnixNano()
		h := newHeldTrial(rng, s)
		h.expect(t, h.run(t, rng))
	})
}

func TestALongBacklogOfReadings(t *testing.T) {
	eachSeed(t, 2, func(t *testing.T, rng *rand.Rand) {
		h := newHeldTrial(rng, heldShape{
			params: `size = "5m"`, size: 5 * time.Minute, slide: 5 * time.Minute, instant: inUTC,
			step: time.Second, records: 4000, jitter: 1000, slack: 1500,
		})
		h.expect(t, h.run(t, rng))
	})
}

func TestReadingsWithinTheSlackGiveTheSameResultsAsOrderedOnes(t *testing.T) {
	eachSeed(t, 30, func(t *testing.T, rng *rand.Rand) {
		s := randomHeldShape(rng)
		s.jitter, s.slack = 30, 31
		h := newHeldTrial(rng, s)
		// With no counter, nothing may be left in the store.
		h.text, h.keepsState = strings.ReplaceAll(h.text, "delta(c", "delta(absent"), false
		ordered := h.trial
		ordered.messages = nil
		order := make([]int, len(h.records))
		for i := range order {
			order[i] = i
		}
		slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(h.records[i].t, h.records[j].t) })
		for _, i := range order {
			ordered.messages = append(ordered.messages, h.messages[i])
		}
		h.compare(t, "out", byKey(h.play(t, rng)["out"]), byKey(ordered.play(t, rng)["out"]), identical)
	})
}

func TestEarlyResultsChangeNoValueThatHolds(t *testing.T) {
	eachSeed(t, 20, func(t *testing.T, rng *rand.Rand) {
		s := randomHeldShape(rng)
		s.params += "\nearly = \"3s\""
		h := newHeldTrial(rng, s)
		got := h.run(t, rng)
		got["out"] = slices.DeleteFunc(got["out"], func(e emitted) bool {
			return strings.Contains(e.payload, `"early":true`)
		})
		h.expect(t, got)
	})
}

// The first window's last results come after the input has ended, and take the second's watermark past that end.
func TestTimeEndsAtTheLatestRecordBehindAnotherWindow(t *testing.T) {
	eachSeed(t, 6, func(t *testing.T, rng *rand.Rand) {
		tr := trial{text: fmt.Sprintf(`
[input.in]
watermark = %q
[actor.first]
from = ["in"]
use = "window"
params = { size = "1m", aggregates = { v = "max(v)" } }
[actor.w]
from = ["first"]
use = "window"
params = { size = "10s", aggregates = { v = "time_mean(v)" } }
[output.out]
from = ["w"]
`, pick(rng, "input", "auto")), messages: []message{sample("a", 0, `"v":1`), sample("b", 75e9, `"v":2`)}}
		var ends []int64
		for _, e := range byKey(tr.run(t, rng)["out"]) {
			ends = append(ends, (e.time+1)/1e9)
		}
		if want := []int64{60, 70, 80, 120}; !slices.Equal(ends, want) {
			t.Errorf("the windows end at %v, want %v", ends, want)
		}
	})
}
