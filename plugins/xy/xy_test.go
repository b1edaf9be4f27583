package xy_test

import (
	"slices"
	"testing"

	"github.com/brume-edge/brume/plugins/xy"
	"github.com/brume-edge/brume/sdk/go/actortest"
)

func TestXDefaultsToTheEventTime(t *testing.T) {
	h := actortest.New(t, xy.New, actortest.Params{"series": []actortest.Params{{"y": "temp"}}})
	h.Send(actortest.Record{Key: "m", Time: 1700000000123500000, Payload: `{"temp":20.5}`})
	h.Want(`{"key":"m","series":"temp","x":1700000000123.5,"y":20.5}`)
}

func TestPoints(t *testing.T) {
	h := actortest.New(t, xy.New, actortest.Params{"series": []actortest.Params{{"name": "s", "x": "x", "y": "y"}}})
	h.SendJSON("m",
		`{"x":9007199254740993,"y":"0071"}`, `{"x":"2024-01-01T00:00:01Z","y":true}`, `{"x":"1.5","y":false}`,
		`{"x":1}`, `{"x":null,"y":1}`)
	h.Want(
		`{"key":"m","series":"s","x":9007199254740993,"y":71}`,
		`{"key":"m","series":"s","x":1704067201000,"y":1}`,
		`{"key":"m","series":"s","x":1.5,"y":0}`)
}

func TestABadFieldSparesTheOtherSeries(t *testing.T) {
	h := actortest.New(t, xy.New, actortest.Params{"series": []actortest.Params{{"x": "t", "y": "a"}, {"y": "b"}}})
	h.SendJSON("m", `{"t":1,"a":"hot","b":1}`, `{"t":"noon","a":1}`)
	h.Want(`{"key":"m","series":"b","x":0,"y":1}`)
	var got []string
	for _, r := range h.Rejections() {
		got = append(got, r.Reason)
	}
	if want := []string{
		`field "a" is "hot", not a number`, `field "t" is "noon", not a number or a time`,
	}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestBadParams(t *testing.T) {
	for want, series := range map[string][]actortest.Params{
		"series: must hold at least one series": {},
		"series.0.y: is required":               {{"name": "s"}},
	} {
		if got := actortest.Problems(xy.New, actortest.Params{"series": series}); !slices.Equal(got, []string{want}) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
