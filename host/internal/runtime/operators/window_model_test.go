package operators

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"
)

// Every aggregate, with lists short enough to be cut.
const (
	windowPipeline = `
[input.in]
%s
[actor.w]
from = ["in"]
use = "window"
[actor.w.params]
%s
max_values = 6
[actor.w.params.aggregates]
n = "count()"
given = "count(v)"
sum = "sum(v)"
min = "min(v)"
max = "max(v)"
mean = "mean(v)"
stddev = "stddev(v)"
first = "first(v)"
last = "last(v)"
distinct = "distinct(v)"
collect = "collect(v)"
[output.out]
from = ["w"]
[output.late]
from = ["w.late"]
`
	modelMaxValues = 6
)

// A measurement is a record as the models of windows see it.
type measurement struct {
	message
	key string
	t   int64
	// at is the time that windows go by, and closed the time up to which they had closed when it came.
	at, closed int64
	v          *float64
}

// A windowTrial is a trial with its records in the models' terms.
type windowTrial struct {
	trial
	records []measurement
	// refused counts the messages whose v is no number. They are not among the records.
	refused int
}

// newWindowTrial makes records about a step apart from a start, with gaps, and out of order by up to jitter steps.
func newWindowTrial(rng *rand.Rand, params string, start int64, step time.Duration, jitter int) windowTrial {
	delay, watermark := time.Duration(pick(rng, 0, 2, 10, 40))*step, pick(rng, "input", "input", "per_key", "auto")
	input := fmt.Sprintf("max_delay = %q\nwatermark = %q", delay.String(), watermark)
	w := windowTrial{trial: trial{text: fmt.Sprintf(windowPipeline, input, params)}}
	latest := map[string]int64{}
	for range 160 {
		if start += int64(rng.IntN(2)) * int64(step); rng.IntN(50) == 0 {
			start += int64(rng.IntN(40)) * int64(step)
		}
		r := measurement{key: pick(rng, "a", "a", "a", "b", "c"), t: start}
		if rng.IntN(3) == 0 {
			r.t -= int64(rng.IntN(jitter+1))*int64(step) + rng.Int64N(2)
		}
		clock := map[bool]string{true: r.key}[watermark != "input"]
		if was, ok := latest[clock]; !ok || r.t > was {
			latest[clock] = r.t
		}
		r.at, r.closed = r.t, latest[clock]-int64(delay)
		switch roll := rng.IntN(30); roll {
		case 0:
			w.messages, w.refused = append(w.messages, sample(r.key, r.t, `"v":"high"`)), w.refused+1
			continue
		case 1, 2:
			r.message = sample(r.key, r.t, pick(rng, `"v":null`, `"other":1`))
		default:
			r.v = new(float64(rng.IntN(30)-8) / pick(rng, 1., 1., 10.))
			r.message = sample(r.key, r.t, fmt.Sprintf(`"v":%v`, *r.v))
		}
		w.messages, w.records = append(w.messages, r.message), append(w.records, r)
	}
	return w
}

// A modelWindow keeps all its records, in order of arrival.
type modelWindow struct {
	key        string
	start, end int64
	records    []measurement
}

// result works out each aggregate from scratch.
func (w modelWindow) result() emitted {
	var values []float64
	for _, r := range slices.SortedStableFunc(slices.Values(w.records), func(a, b measurement) int {
		return cmp.Compare(a.t, b.t)
	}) {
		if r.v != nil {
			values = append(values, *r.v)
		}
	}
	out := map[string]any{
		"key": w.key, "start": stamp(w.start), "end": stamp(w.end), "n": len(w.records), "given": len(values),
		"sum": nil, "min": nil, "max": nil, "mean": nil, "stddev": nil, "first": nil, "last": nil,
	}
	if n := float64(len(values)); n > 0 {
		var sum, squares float64
		for _, v := range values {
			sum += v
		}
		for _, v := range values {
			squares += (v - sum/n) * (v - sum/n)
		}
		out["sum"], out["mean"], out["min"], out["max"] = sum, sum/n, slices.Min(values), slices.Max(values)
		if out["first"], out["last"] = values[0], values[len(values)-1]; n > 1 {
			out["stddev"] = math.Sqrt(squares / (n - 1))
		}
	}
	var truncated []string
	for name, list := range map[string][]float64{
		"collect": values, "distinct": slices.Compact(slices.Sorted(slices.Values(values))),
	} {
		if out[name] = append([]float64{}, list[:min(len(list), modelMaxValues)]...); len(list) > modelMaxValues {
			truncated = append(truncated, name)
			out["truncated"] = slices.Sorted(slices.Values(truncated))
		}
	}
	payload, _ := json.Marshal(out)
	return emitted{key: w.key, time: w.end - 1, payload: string(payload)}
}

// sameResult allows for rounding, and for the mark of a result that is not early.
func sameResult(got, want emitted) bool {
	var g, w map[string]any
	if json.Unmarshal([]byte(got.payload), &g) != nil || json.Unmarshal([]byte(want.payload), &w) != nil {
		return false
	}
	if g["early"] == false {
		delete(g, "early")
	}
	return got.key == want.key && got.time == want.time && sameButForRounding(g, w)
}

func sameButForRounding(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		members, ok := got.(map[string]any)
		return ok && maps.EqualFunc(members, want, sameButForRounding)
	case float64:
		x, ok := got.(float64)
		return ok && math.Abs(x-want) < max(1e-9, 1e-13*math.Abs(want))
	}
	return reflect.DeepEqual(got, want)
}

// expect holds a run's outputs to a model's windows and late records.
func (w windowTrial) expect(t *testing.T, got outputs, windows []modelWindow, late []measurement) {
	t.Helper()
	var results, diverted []emitted
	slices.SortStableFunc(windows, func(a, b modelWindow) int { return cmp.Compare(a.key, b.key) })
	for _, window := range windows {
		results = append(results, window.result())
	}
	for _, r := range late {
		diverted = append(diverted, emitted{key: r.key, time: r.t, payload: string(r.Payload)})
	}
	w.compare(t, "out", byKey(got["out"]), results, sameResult)
	w.compare(t, "late", got["late"], diverted, identical)
	if len(got["dead"]) != w.refused {
		t.Fatalf("set aside %v, want %d", got["dead"], w.refused)
	}
}

// gridModel tries every record in every window. instant gives the time at which a window's edge lies.
func gridModel(
	records []measurement, size, slide, offset time.Duration, instant func(int64) int64,
) (windows []modelWindow, late []measurement) {
	from, to := records[0].at, records[0].at
	for _, r := range records {
		from, to = min(from, r.at), max(to, r.at)
	}
	margin := int64(min(size*100, 48*time.Hour) + size + slide + offset.Abs()) // for a zone's offset too
	held, counted := make([]bool, len(records)), make([]bool, len(records))
	for edge := (from-margin)/int64(slide)*int64(slide) + int64(offset); edge < to+margin; edge += int64(slide) {
		start, end := instant(edge), instant(edge+int64(size))
		members := map[string][]measurement{}
		for i, r := range records {
			if start <= r.at && r.at < end {
				if held[i] = true; r.closed < end {
					members[r.key], counted[i] = append(members[r.key], r), true
				}
			}
		}
		for key, in := range members {
			windows = append(windows, modelWindow{key, start, end, in})
		}
	}
	for i, r := range records {
		if held[i] && !counted[i] {
			late = append(late, r)
		}
	}
	return windows, late
}

func inUTC(edge int64) int64 { return edge }

// sessionModel gives each record a session of its own, and merges into it the open ones that it overlaps.
func sessionModel(records []measurement, gap time.Duration) (sessions []modelWindow, late []measurement) {
	type session struct {
		key        string
		start, end int64
		members    []int
	}
	var all []session
	for i, r := range records {
		own := session{r.key, r.at, r.at + int64(gap), []int{i}}
		all = slices.DeleteFunc(all, func(s session) bool {
			meets := s.key == r.key && s.end > r.closed && s.start < r.at+int64(gap) && r.at < s.end
			if meets {
				own = session{r.key, min(own.start, s.start), max(own.end, s.end), append(own.members, s.members...)}
			}
			return meets
		})
		if own.end <= r.closed {
			late = append(late, r)
		} else {
			all = append(all, own)
		}
	}
	slices.SortFunc(all, func(a, b session) int { return cmp.Compare(a.end, b.end) })
	for _, s := range all {
		w := modelWindow{key: s.key, start: s.start, end: s.end}
		for _, i := range slices.Sorted(slices.Values(s.members)) {
			w.records = append(w.records, records[i])
		}
		sessions = append(sessions, w)
	}
	return sessions, late
}

func countModel(records []measurement, count, every int) (windows []modelWindow) {
	seen := map[string][]measurement{}
	for _, r := range records {
		seen[r.key] = append(seen[r.key], r)
		if first := len(seen[r.key]) - count; first >= 0 && first%every == 0 {
			w := modelWindow{r.key, r.t, r.t + 1, seen[r.key][first:]}
			for _, member := range w.records {
				w.start, w.end = min(w.start, member.t), max(w.end, member.t+1)
			}
			windows = append(windows, w)
		}
	}
	return windows
}
