package window_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/brume-edge/brume/plugins/window"
	"github.com/brume-edge/brume/sdk/go/actor"
	"github.com/brume-edge/brume/sdk/go/actortest"
)

type params = actortest.Params

type aggregates = map[string]any

var counting = aggregates{"n": "count()"}

func at(second int, v any) actortest.Record {
	return actortest.Record{Key: "k", Time: actor.Time(second) * 1e9, Payload: fmt.Sprintf(`{"v":%v}`, v)}
}

func result(start, end int, members string) string {
	return fmt.Sprintf(`{"key":"k","start":"%v","end":"%v",%s}`, actor.Time(start)*1e9, actor.Time(end)*1e9, members)
}

func TestCountThreeByTwo(t *testing.T) {
	h := actortest.New(t, window.New, params{"count": 3, "every": 2, "aggregates": aggregates{"all": "collect(v)"}})
	h.Send(at(1, 1), at(2, 2), at(3, 3), at(4, 4), at(5, 5), at(6, 6))
	h.End()
	h.Want(
		`{"key":"k","start":"1970-01-01T00:00:01Z","end":"1970-01-01T00:00:03.000000001Z","all":[1,2,3]}`,
		`{"key":"k","start":"1970-01-01T00:00:03Z","end":"1970-01-01T00:00:05.000000001Z","all":[3,4,5]}`)
}

func TestAFullCountWindowLeavesNoState(t *testing.T) {
	h := actortest.New(t, window.New, params{"count": 2, "aggregates": counting})
	h.Send(at(1, 1), at(2, 2), at(3, 3), at(4, 4))
	if results, keys := h.Take(""), h.Keys(); len(results) != 2 || len(keys) != 0 {
		t.Errorf("%d results, and state for %q", len(results), keys)
	}
}

func TestNumbers(t *testing.T) {
	const most = 9223372036854775807
	for _, c := range []struct {
		aggregate string
		values    []any
		want      string
	}{
		{"sum", []any{int64(9007199254740992), 1}, "9007199254740993"},
		{"mean", []any{int64(9007199254740992), int64(9007199254740994)}, "9007199254740993"},
		{"max", []any{"9007199254740992.0", int64(9007199254740993)}, "9007199254740993"},
		{"distinct", []any{
			int64(9007199254740993), int64(9007199254740992), `"a"`, 1, "1.0",
		}, `[1,9007199254740992,9007199254740993,"a"]`},
		{"sum", []any{int64(most), int64(most), int64(-most), -2}, "9223372036854775805"},
		{"sum", []any{int64(most), int64(most)}, "18446744073709551614"},
		{"sum", []any{int64(-most), int64(-most), int64(-most)}, "-27670116110564327000"},
		{"sum", []any{"18446744073709551616", 0}, "18446744073709552000"},
		{"sum", []any{1e20, 0.5, -1e20, `"0071"`}, "71.5"},
		{"max", []any{"18446744073709551614", "18446744073709551615", 1e19, 5}, "18446744073709551615"},
		{"min", []any{"18446744073709551614", `"18446744073709551613"`, 1e20}, "18446744073709551613"},
		{"last", []any{1, "18446744073709551613"}, "18446744073709551613"},
		{"mean", []any{"18446744073709551615", "18446744073709551613"}, "18446744073709551614"},
		{"sum", []any{"18446744073709551615", -2}, "18446744073709551613"},
		{"max", []any{`"+9.5"`, `"2.15e+01"`, `"NaN"`, `"-Infinity"`}, "21.5"},
		{"distinct", []any{`"+21.50"`, 21.5, `"2.15e+01"`, `"1.10"`, `"1.1"`}, `["+21.50","1.1","1.10"]`},
		{"sum", []any{1e308, 1e308}, "null"},
		{"stddev", []any{1e12 + 1, 1e12 + 2, 1e12 + 3}, "1"},
	} {
		h := actortest.New(t, window.New, params{"size": "1s", "aggregates": aggregates{"x": c.aggregate + "(v)"}})
		for _, v := range c.values {
			h.Send(at(0, v))
		}
		h.End()
		if got, want := h.Take("")[0].Payload, result(0, 1, `"x":`+c.want); got != want {
			t.Errorf("%s%v\n got %s\nwant %s", c.aggregate, c.values, got, want)
		}
	}
}

func TestLocalDaysAndShifts(t *testing.T) {
	for _, c := range []struct{ zone, size, offset, time, start, end string }{
		{"Europe/Berlin", "1d", "0s", "2024-03-31T12:00", "2024-03-30T23:00", "2024-03-31T22:00"}, // 23 hours
		{"Europe/Berlin", "1d", "0s", "2024-10-27T12:00", "2024-10-26T22:00", "2024-10-27T23:00"}, // 25 hours
		{"Europe/Berlin", "8h", "6h", "2024-10-27T01:30", "2024-10-26T20:00", "2024-10-27T05:00"}, // a night of 9
		// the second 02:00
		{"Europe/Berlin", "1h", "0s", "2024-10-27T01:30", "2024-10-27T01:00", "2024-10-27T02:00"},
		{"Europe/Berlin", "7d", "4d", "2024-07-03T12:00", "2024-06-30T22:00", "2024-07-07T22:00"},    // from Monday
		{"America/Santiago", "1d", "0s", "2024-09-08T12:00", "2024-09-08T04:00", "2024-09-09T03:00"}, // no midnight
		{"America/Havana", "1d", "0s", "2024-11-03T05:30", "2024-11-03T04:00", "2024-11-04T05:00"},   // two midnights
		{"Asia/Kathmandu", "1h", "0s", "2024-01-01T00:00", "2023-12-31T23:15", "2024-01-01T00:15"},
	} {
		h := actortest.New(t, window.New, params{
			"size": c.size, "offset": c.offset, "time_zone": c.zone, "aggregates": counting,
		})
		when, err := time.Parse("2006-01-02T15:04", c.time)
		if err != nil {
			t.Fatal(err)
		}
		h.Send(at(int(when.Unix()), 0))
		h.End()
		h.Want(fmt.Sprintf(`{"key":"k","start":"%s:00Z","end":"%s:00Z","n":1}`, c.start, c.end))
	}
}

func TestEarlyResultsFollowRecords(t *testing.T) {
	h := actortest.New(t, window.New, params{"size": "1m", "early": "10s", "aggregates": counting})
	h.Send(at(1, 0), at(2, 0), at(45, 0), at(55, 0))
	h.AdvanceWatermark(600e9)
	h.Want(result(0, 60, `"early":true,"n":2`), result(0, 60, `"early":true,"n":3`),
		result(0, 60, `"early":false,"n":4`))

	h = actortest.New(t, window.New, params{"gap": "30s", "early": "10s", "aggregates": counting})
	h.Send(at(1, 0), at(12, 0))
	h.End()
	h.Want(result(1, 31, `"early":true,"n":1`), result(1, 42, `"early":false,"n":2`))
}

func TestWhatIsLeftOutIsCounted(t *testing.T) {
	h := actortest.New(t, window.New, params{
		"size": "5s", "slide": "1m", "max_values": 2, "aggregates": aggregates{"all": "collect(v)"},
	})
	h.Send(at(0, 1), at(1, 2), at(2, 3), at(30, 4))
	h.Want(result(0, 5, `"all":[1,2],"truncated":["all"]`))
	if truncated, skipped := h.Counter("truncated"), h.Counter("skipped"); truncated != 1 ||
		skipped != 1 || len(h.Keys()) != 0 {
		t.Errorf("%d truncated, %d skipped, state for %q", truncated, skipped, h.Keys())
	}
}

func TestARejectedRecordChangesNothing(t *testing.T) {
	for _, c := range []struct {
		aggregate string
		record    actortest.Record
		want      string
	}{
		{"mean(v)", at(0, `"high"`), `z = mean(v): field "v" is "high", not a number`},
		{"max(v)", at(0, true), `z = max(v): field "v" is true, not a number`},
		{"collect(v)", at(0, `"`+strings.Repeat("x", 1025)+`"`), "values of at most 1024"},
		{"time_mean(v)", at(0, `"high"`), `z = time_mean(v): field "v" is "high", not a number`},
		{"quantile(v, 0.5)", at(0, true), `z = quantile(v, 0.5): field "v" is true, not a number`},
		{"delta(v, 65536)", at(0, 70000), "z = delta(v, 65536): the counter reads 70000, which its modulus rules out"},
		{"time_in(v)", at(0, `"`+strings.Repeat("x", 1025)+`"`), "values of at most 1024"},
		{"sum(v)", actortest.Record{Time: 9e18, Payload: `{}`}, "between the years 1700 and 2200"},
	} {
		h := actortest.New(t, window.New, params{
			"size": "1s", "aggregates": aggregates{"n": "count()", "z": c.aggregate},
		})
		h.Send(c.record)
		if got := h.Rejections(); len(got) != 1 || !strings.Contains(got[0].Reason, c.want) || len(h.Keys()) != 0 {
			t.Errorf("%s: rejections %v and state for %q, want %q and none", c.aggregate, got, h.Keys(), c.want)
		}
	}
}

func TestBadParams(t *testing.T) {
	for want, p := range map[string]params{
		"needs one of size":                      {},
		"size must be longer than 0":             {"size": "0s"},
		"gap must be longer than 0":              {"gap": "-1s"},
		"slide must be longer than 0":            {"size": "1s", "slide": "0s"},
		"slide is so small":                      {"size": "7d", "slide": "1s"},
		"count must be from 1":                   {"count": 0},
		"gap does not go with size":              {"size": "1s", "gap": "1s"},
		"early does not go with count":           {"count": 2, "early": "1s"},
		"time_zone must be a time zone":          {"size": "1d", "time_zone": "Mars/Olympus"},
		"by must be one of":                      {"size": "1d", "by": "wall"},
		"aggregates must name":                   {"size": "1s", "aggregates": aggregates{}},
		`aggregates.x calls "avg"`:               {"size": "1s", "aggregates": aggregates{"x": "avg(v)"}},
		"aggregates.x must be a call":            {"size": "1s", "aggregates": aggregates{"x": "mean"}},
		"aggregates.x needs a field":             {"size": "1s", "aggregates": aggregates{"x": "mean()"}},
		"aggregates.x needs the name":            {"size": "1s", "aggregates": aggregates{"x": "count(*)"}},
		"aggregates.x calls time_in, which":      {"gap": "1s", "aggregates": aggregates{"x": "time_in(v)"}},
		"aggregates.x calls delta, which":        {"count": 5, "aggregates": aggregates{"x": "delta(v)"}},
		"aggregates.x needs a field and a share": {"size": "1s", "aggregates": aggregates{"x": "quantile(v)"}},
		"from 0 to 1":                            {"size": "1s", "aggregates": aggregates{"x": "quantile(v, 95)"}},
		"aggregates.x needs as its modulus":      {"size": "1s", "aggregates": aggregates{"x": "delta(v, 2^16)"}},
		"more than a field":                      {"size": "1s", "aggregates": aggregates{"x": "integral(v, 3600)"}},
		"hold must be longer than 0":             {"size": "1s", "hold": "0s"},
		"hold does not go with gap":              {"gap": "1s", "hold": "1s"},
		"aggregates.start has a name that":       {"size": "1s", "aggregates": aggregates{"start": "first(v)"}},
	} {
		if p["aggregates"] == nil {
			p["aggregates"] = counting
		}
		got := actortest.Problems(window.New, p)
		if len(got) != 1 || !strings.Contains(strings.Replace(got[0], ":", "", 1), want) {
			t.Errorf("%v: got %q, want %q", p, got, want)
		}
	}
}

// Users' stores hold these lists, so they must never change. Version 1 added only the layout.
func TestStoredState(t *testing.T) {
	all := aggregates{}
	for _, name := range strings.Fields("count sum min max mean stddev first last distinct collect") {
		all[name] = name + "(v)"
	}
	h := actortest.New(t, window.New, params{"count": 3, "every": 2, "aggregates": all})
	h.Send(at(1, 1), at(2, 2), at(3, 3.5), at(4, 4))
	got := h.State("k", "open") + "\n" + h.State("k", "fresh") + "\n"
	untagged := regexp.MustCompile(`"[\w+/]+==",`).ReplaceAllString(got, "")
	for file, got := range map[string]string{"state-v0.jsonl": untagged, "state-v1.jsonl": got} {
		if want, err := os.ReadFile("testdata/" + file); err != nil || got != string(want) {
			t.Errorf("%s: the state is\n%s%v", file, got, err)
		}
	}
}
