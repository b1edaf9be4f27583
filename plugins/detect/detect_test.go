package detect_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/brume-edge/brume/plugins/detect"
	"github.com/brume-edge/brume/sdk/go/actor"
	"github.com/brume-edge/brume/sdk/go/actortest"
)

func changes(key, members string) string {
	return `{"key":"` + key + `","time":"1970-01-01T00:00:00Z","changes":{` + members + `}}`
}

func TestOneField(t *testing.T) {
	for name, test := range map[string]struct {
		deadband   float64
		in, wanted []string
	}{
		"the first value is a baseline": {0, []string{"1", "1", "2", "2", "1"}, []string{"2", "1"}},
		"numbers compare by value":      {0, []string{"0", "0.0", "-0.0", "0e3", "0.5"}, []string{"0.5"}},
		"null keeps the value":          {0, []string{"null", "true", "null", "true", "false"}, []string{"false"}},
		"types differ":                  {0, []string{"1", "true", `"1"`, `"1"`, "2"}, []string{"true", `"1"`, "2"}},
		"text is a number beside a number or with a sign": {
			0, []string{`"+21.50"`, `"21.5"`, `"2.15e+01"`, "21.5", "22", `"22.0"`, `"+23"`}, []string{"22", `"+23"`},
		},
		"versions are not numbers": {0, []string{`"1.1"`, `"1.10"`}, []string{`"1.10"`}},
		"a deadband reads text":    {1, []string{`"21.5"`, `"021.6"`, `"NaN"`, `"2.3e+01"`}, []string{`"2.3e+01"`}},
		"a deadband on unsigned counters": {2, []string{
			"9223372036854775807", "9223372036854775808", "18446744073709551612", "18446744073709551613",
			`"18446744073709551613"`, "18446744073709551614",
		}, []string{"18446744073709551612", "18446744073709551614"}},
		"text stays text": {0, []string{`"71"`, `"0071"`, `""`}, []string{`"0071"`, `""`}},
		"D3 large numbers are exact": {
			0, []string{"9007199254740992.0", "9007199254740992", "9007199254740993", "18446744073709551617"},
			[]string{"9007199254740993", "18446744073709551617"},
		},
		"drift adds up":          {1, []string{"10", "10.4", "10.8", "11.2", "10.4", "10"}, []string{"11.2", "10"}},
		"the deadband is enough": {0.1, []string{"0.2", "0.3", "0.39", "0.4"}, []string{"0.3", "0.4"}},
		"a deadband spares text": {5, []string{"1", `"fault"`, "1", "2"}, []string{`"fault"`, "1"}},
		"a deadband on huge ints": {2, []string{
			"9007199254740992", "9007199254740993", "9007199254740994", "-9223372036854775808",
		}, []string{"9007199254740994", "-9223372036854775808"}},
	} {
		t.Run(name, func(t *testing.T) {
			h := actortest.New(t, detect.New, actortest.Params{"fields": []string{"v"}, "deadband": test.deadband})
			for _, v := range test.in {
				h.SendJSON("m", `{"v":`+v+`}`)
			}
			var wanted []string
			for _, v := range test.wanted {
				wanted = append(wanted, changes("m", `"v":`+v))
			}
			h.Want(wanted...)
		})
	}
}

func TestKeepsFieldsAndOrder(t *testing.T) {
	h := actortest.New(t, detect.New, actortest.Params{
		"fields": []string{"b", "Motor.On", "a"}, "keep": []string{"line", "absent"},
	})
	h.SendJSON("m", `{"a":1,"b":1}`, `{"Motor":{"On":true}}`)
	h.Restart()
	h.Send(actortest.Record{Key: "m", Time: 1.5e9, Payload: `{"a":2,"b":3,"Motor.On":false,"line":{"n":7}}`})
	const want = `{"key":"m","time":"1970-01-01T00:00:01.5Z","changes":{"b":3,"Motor.On":false,"a":2},"line":{"n":7}}`
	if got := h.Take(""); len(got) != 1 || got[0].Payload != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestAgainstAModel(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	values := []string{"null", "true", "false", "0", "1", "2.5", `"a"`, `"bb"`}
	h := actortest.New(t, detect.New, actortest.Params{"fields": []string{"0", "1", "2"}})
	last := map[string][3]string{}
	for range 200 {
		var batch []actortest.Record
		var wanted []string
		for range random.IntN(20) {
			key := fmt.Sprint(random.IntN(12))
			now, state, members := [3]string{}, last[key], ""
			for i := range now {
				if now[i] = state[i]; now[i] == "" || random.IntN(4) == 0 {
					now[i] = values[random.IntN(len(values))]
				}
				if now[i] == "null" {
					continue
				}
				if state[i] != "" && state[i] != now[i] {
					members += fmt.Sprintf(`,"%d":%s`, i, now[i])
				}
				state[i] = now[i]
			}
			if last[key] = state; members != "" {
				wanted = append(wanted, changes(key, members[1:]))
			}
			batch = append(batch, actortest.Record{
				Key: key, Payload: fmt.Sprintf(`{"0":%s,"1":%s,"2":%s}`, now[0], now[1], now[2]),
			})
		}
		h.Send(batch...)
		h.Want(wanted...)
	}
}

func TestRecordsWithoutTheFieldsLeaveNoState(t *testing.T) {
	h := actortest.New(t, detect.New, actortest.Params{"fields": []string{"v"}})
	h.Send(actortest.Record{Key: "a", Payload: `{"w":1}`},
		actortest.Record{Key: "b", Time: actor.Time(1), Tombstone: true})
	if keys := h.Keys(); len(keys) > 0 {
		t.Errorf("state is left for %q", keys)
	}
}

func TestBadParams(t *testing.T) {
	got := actortest.Problems(detect.New, actortest.Params{
		"fields": []any{"a", "a", "", 3}, "keep": []string{"time"}, "deadband": -1,
	})
	want := []string{
		"fields.1: repeats a",
		`fields.2: must be the name of a field, not ""`,
		"fields.3: must be text in quotes, not 3",
		"keep.0: cannot be time, which every emitted record already has",
		"deadband: must be 0 or more",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestKeptFieldsKeepTheirSpelling(t *testing.T) {
	h := actortest.New(t, detect.New, actortest.Params{"fields": []string{"v"}, "keep": []string{"id", "v"}})
	h.SendJSON("m", `{"v":1.0}`, `{"v":1.00}`, `{"v":2.50,"id":1.10}`)
	const want = `{"key":"m","time":"1970-01-01T00:00:00Z","changes":{"v":2.5},"id":1.10,"v":2.50}`
	if got := h.Take(""); len(got) != 1 || got[0].Payload != want {
		t.Errorf("got %v", got)
	}
}
