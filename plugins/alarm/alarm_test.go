package alarm_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/brume-edge/brume/plugins/alarm"
	"github.com/brume-edge/brume/sdk/go/actor"
	"github.com/brume-edge/brume/sdk/go/actortest"
)

func at(second int, v string) actortest.Record {
	return actortest.Record{Key: "m", Time: actor.Time(second) * 1e9, Payload: `{"v":` + v + `}`}
}

func change(second int, state, value string) string {
	return fmt.Sprintf(`{"key":"m","time":%q,"state":%q,"value":%s}`, actor.Time(second)*1e9, state, value)
}

func TestLimits(t *testing.T) {
	for name, test := range map[string]struct {
		params   actortest.Params
		in, want []string
	}{
		"a machine that starts hot": {actortest.Params{"high": 80}, []string{"91"}, []string{change(0, "high", "91")}},
		"a limit itself is normal":  {actortest.Params{"high": 80, "low": 5}, []string{"80", "5"}, nil},
		"decimals add up as decimals": {
			actortest.Params{"high": 0.3, "deadband": 0.1}, []string{"0.4", "0.21", "0.2"},
			[]string{change(0, "high", "0.4"), change(2, "normal", "0.2")},
		},
		"from high straight to low": {
			actortest.Params{"high": 80, "low": 5, "deadband": 10}, []string{"81", "4", "14", "15"},
			[]string{change(0, "high", "81"), change(1, "low", "4"), change(3, "normal", "15")},
		},
		"text is read, and null is skipped": {
			actortest.Params{"high": "80"}, []string{`"+81.50"`, "null", `"NaN"`}, []string{change(0, "high", "81.5")},
		},
		"a fault bit": {
			actortest.Params{"high": 0}, []string{"false", "true", "false"},
			[]string{change(1, "high", "true"), change(2, "normal", "false")},
		},
		"large counters are exact": {
			actortest.Params{"high": int64(9007199254740992)}, []string{"9007199254740992", "9007199254740993"},
			[]string{change(1, "high", "9007199254740993")},
		},
	} {
		t.Run(name, func(t *testing.T) {
			test.params["field"] = "v"
			h := actortest.New(t, alarm.New, test.params)
			for second, v := range test.in {
				h.Send(at(second, v))
			}
			h.Want(test.want...)
		})
	}
}

func TestALateReadingCountsOnlyIfItIsTheNewest(t *testing.T) {
	h := actortest.New(t, alarm.New, actortest.Params{"field": "v", "high": 80, "on_delay": "10s"})
	h.Send(at(5, "90"))
	h.AdvanceWatermark(15e9 + 1)
	h.Send(at(4, "60"), at(7, "70"))
	h.Want(change(15, "high", "90"), change(15, "normal", "70"))
	h.WantOn("late", `{"v":60}`)
}

func TestAValueThatCannotBeReadEndsADelay(t *testing.T) {
	h := actortest.New(t, alarm.New, actortest.Params{"field": "v", "high": 80, "on_delay": "10s", "off_delay": "10s"})
	unread := func(second int) actortest.Record {
		r := at(second, "null")
		r.Meta = map[string]string{"brume_gap": "true"}
		return r
	}
	h.Send(unread(0), at(1, "90"), unread(5), at(20, "91"), at(25, "null"), at(40, "70"), unread(45), unread(90))
	h.Want(change(30, "high", "91"))
}

func TestTextIsRejected(t *testing.T) {
	h := actortest.New(t, alarm.New, actortest.Params{"field": "v", "high": 80})
	h.Send(at(0, `"open"`))
	if got := h.Rejections(); len(got) != 1 ||
		got[0].Reason != `field "v" is "open", not a number` || len(h.Keys()) > 0 {
		t.Errorf("got %v, and state for %q", got, h.Keys())
	}
}

func TestTheStateReadsPlainly(t *testing.T) {
	h := actortest.New(t, alarm.New, actortest.Params{"field": "v", "high": 80, "off_delay": "1m"})
	h.Send(at(1, "90"), at(2, "70"))
	const want = `{"state":"high","since":"1970-01-01T00:00:01Z","value":70,"level":"normal",` +
		`"level_since":"1970-01-01T00:00:02Z","last_seen":"1970-01-01T00:00:02Z"}`
	if got := h.State("m", "alarm"); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestBadParams(t *testing.T) {
	for want, params := range map[string]actortest.Params{
		"an alarm needs a limit, such as high = 80 or low = 5":                 {},
		"low: must not be above high":                                          {"high": 1, "low": 2},
		`high: must be a number, not "hot"`:                                    {"high": "hot", "low": 2},
		"deadband: must be 0 or more":                                          {"high": 1, "deadband": -1},
		"deadband: must be at most high - low, or no value would end an alarm": {"high": 9, "low": 5, "deadband": 5},
		`on_delay: must be a duration such as "30s", "1h30m" or "7d", not 30`:  {"high": 1, "on_delay": 30},
	} {
		params["field"] = "v"
		if got := actortest.Problems(alarm.New, params); !slices.Equal(got, []string{want}) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
