package window_test

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/brume-edge/brume/plugins/window"
	"github.com/brume-edge/brume/sdk/go/actor"
	"github.com/brume-edge/brume/sdk/go/actortest"
)

func TestKindsOfValueThatHold(t *testing.T) {
	const most = "18446744073709551615"
	for _, c := range []struct {
		aggregate string
		values    []any // a second apart
		want      string
	}{
		{"time_mean(v)", []any{true, false, `"TRUE"`, true, false}, "0.75"},
		{"time_mean(v)", []any{0.1, 0.1, 0.1, 0.1}, "0.1"},
		{"time_mean(v)", []any{`"+1.5"`, "null", `"NaN"`, 5.5, 0}, "2.5"},
		{"time_mean(v)", []any{7}, "null"},
		{"integral(v)", []any{7}, "0"},
		{"integral(v)", []any{-2, 0.5, 9}, "-1.5"},
		{"time_in(v)", []any{true, `"run"`, `""`, `"run"`, "[1]", 0}, `{"":1,"[1]":1,"run":2,"true":1}`},
		{"time_in(v)", []any{1, "1.0", `"1"`, "-0.0", 0, 5}, `{"0":2,"1":3}`},
		{"delta(v)", []any{7}, "0"},
		{"delta(v)", []any{5, 9, 2, 3, -4}, "7"},
		{"delta(v)", []any{false, true, true, false, true}, "2"},
		{"delta(v)", []any{0.5, 2, 2.25}, "1.75"},
		{"delta(v)", []any{"9007199254740992", "9007199254740993"}, "1"},
		{"delta(v)", []any{0, most}, most},
		{"delta(v)", []any{"9223372036854775807", `"9223372036854775810"`}, "3"},
		{"delta(v, 65536)", []any{65530, 65535, 4}, "10"},
		{"delta(v, 65536)", []any{32766, -32767}, "3"},
		{"delta(`v`, 100.5)", []any{100, 1}, "1.5"},
		{"delta(v, 18446744073709551616)", []any{most, 2}, "3"},
	} {
		h := actortest.New(t, window.New, params{"size": "1m", "aggregates": aggregates{"x": c.aggregate}})
		for i, v := range c.values {
			h.Send(at(i, v))
		}
		h.End()
		if got, want := h.Take("")[0].Payload, result(0, 60, `"x":`+c.want); got != want {
			t.Errorf("%s%v\n got %s\nwant %s", c.aggregate, c.values, got, want)
		}
	}
}

func TestAValueHoldsForADayAndACounterIsRemembered(t *testing.T) {
	const hour = 3600
	h := actortest.New(t, window.New, params{
		"size": "12h", "aggregates": aggregates{"in": "time_in(v)", "up": "delta(v)"},
	})
	h.Send(at(6*hour, 5), at(73*hour, 8), at(74*hour, 8))
	h.End()
	h.Want(
		result(0, 12*hour, `"in":{"5":21600},"up":0`), result(12*hour, 24*hour, `"in":{"5":43200},"up":0`),
		result(24*hour, 36*hour, `"in":{"5":21600},"up":0`), result(72*hour, 84*hour, `"in":{"8":3600},"up":3`))
}

func TestALateReadingHoldsInTheWindowsThatAreOpen(t *testing.T) {
	h := actortest.New(t, window.New, params{"size": "10s", "aggregates": aggregates{"in": "time_in(v)"}})
	h.Send(at(0, `"run"`))
	h.AdvanceWatermark(12e9)
	h.Send(at(9, `"stop"`))
	h.AdvanceWatermark(20e9)
	h.Want(result(0, 10, `"in":{"run":10}`), result(10, 20, `"in":{"stop":10}`))
	h.WantOn("late", `{"v":"stop"}`)
}

func TestEarlyResultsGoOnWhileAValueHolds(t *testing.T) {
	h := actortest.New(t, window.New, params{
		"size": "30s", "early": "10s", "hold": "40s", "aggregates": aggregates{"x": "integral(v)"},
	})
	h.Send(at(5, 2))
	h.AdvanceWatermark(600e9)
	h.Want(
		result(0, 30, `"early":true,"x":10`), result(0, 30, `"early":true,"x":30`),
		result(0, 30, `"early":false,"x":50`),
		result(30, 60, `"early":true,"x":20`), result(30, 60, `"early":true,"x":30`),
		result(30, 60, `"early":false,"x":30`))
	if keys := h.Keys(); len(keys) > 0 {
		t.Errorf("state is left for %q", keys)
	}
}

func TestValuesHoldByTheWallClock(t *testing.T) {
	h := actortest.New(t, window.New, params{
		"size": "10s", "by": "arrival", "aggregates": aggregates{"in": "time_in(v)"},
	})
	h.AdvanceClock(4 * time.Second)
	h.Send(at(9000, 1))
	h.AdvanceClock(19 * time.Second)
	h.Send(at(-9000, 2))
	h.AdvanceClock(2 * time.Second)
	h.End()
	h.Want(result(0, 10, `"in":{"1":6}`), result(10, 20, `"in":{"1":10}`), result(20, 30, `"in":{"1":3,"2":2}`))
}

func TestTimeInEndlessValuesIsBounded(t *testing.T) {
	h := actortest.New(t, window.New, params{
		"size": "1h", "max_values": 2, "aggregates": aggregates{"in": "time_in(v)"},
	})
	for i := range 2000 {
		h.Send(at(i, 3000-i))
	}
	if size := len(h.State("k", "open")); size > 500 {
		t.Errorf("the state has %d bytes", size)
	}
	h.End()
	h.Want(result(0, 3600, `"in":{"1002":1,"1003":1},"truncated":["in"]`))
}

func TestAggregatesThatHoldCanBeEdited(t *testing.T) {
	with := func(some aggregates) params { return params{"size": "100s", "aggregates": some} }
	h := actortest.New(t, window.New, with(aggregates{"n": "count()"}))
	h.MaxDelay = time.Minute // So that readings wait through each edit, some of them in the backlog.
	send := func(from, to int) {
		for i := from; i < to; i++ {
			h.Send(abc(i, 1, 2, i))
		}
	}
	send(0, 50)
	h.Replace(window.New, with(aggregates{"n": "count()", "b": "integral(b)", "c": "delta(c)"}))
	send(50, 190)
	h.Replace(window.New, with(aggregates{"a": "time_in(a)", "mean": "time_mean(b)", "z": "delta(c)"}))
	send(190, 370)
	h.Replace(window.New, with(aggregates{"z": "count()"}))
	send(370, 410)
	h.End()
	h.Want(
		result(0, 100, `"b":null,"c":null,"n":100,"truncated":["b","c"]`),
		result(100, 200, `"a":null,"mean":2,"z":100,"truncated":["a"]`),
		result(200, 300, `"a":{"1":100},"mean":2,"z":100`),
		result(300, 400, `"z":null,"truncated":["z"]`), result(400, 500, `"z":10`))
	if keys := h.Keys(); len(keys) > 0 {
		t.Errorf("state is left for %q", keys)
	}
}

// Users' stores hold this list, so it must never change.
func TestStoredTimeline(t *testing.T) {
	all := aggregates{"quantile": "quantile(v, 0.5)"}
	for _, name := range []string{"integral", "time_in", "delta"} {
		all[name] = fmt.Sprint(name, "(v)")
	}
	h := actortest.New(t, window.New, params{"size": "1m", "aggregates": all})
	h.MaxDelay = time.Second
	h.Send(at(1, 1), at(2, 2.5), at(3, 4), at(4, -4))
	h.AdvanceWatermark(actor.Time(3.5e9))
	got := h.State("k", "open") + "\n"
	if want, err := os.ReadFile("testdata/state-v2.jsonl"); err != nil || got != string(want) {
		t.Errorf("the state is\n%s%v", got, err)
	}
}
