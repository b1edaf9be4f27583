package correlate_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/brume-edge/brume/plugins/correlate"
	"github.com/brume-edge/brume/sdk/go/actor"
	"github.com/brume-edge/brume/sdk/go/actortest"
)

var pairs = []actortest.Params{{"x": "Valve.Open", "y": "sensor"}}

func at(ms float64) actor.Time { return actor.Time(ms * 1e6) }

func change(ms float64, members string) actortest.Record {
	return actortest.Record{Key: "m", Time: at(ms), Payload: `{"changes":{` + members + `}}`}
}

func delay(from, to float64, value string) string {
	return fmt.Sprintf(`{"key":"m","time":"%v","since":"%v","x":"Valve.Open","y":"sensor","value":%s,"dt_ms":%v}`,
		at(to), at(from), value, to-from)
}

func TestMatchesTheLastChangeToTheSameValue(t *testing.T) {
	h := actortest.New(t, correlate.New, actortest.Params{"pairs": pairs})
	h.Send(change(1, `"Valve.Open":1`), change(2, `"sensor":1`), change(3, `"sensor":0`), change(4, `"sensor":1.0`))
	h.Want()
	h.Restart()
	h.Send(change(10, `"Valve.Open":0`), change(10.5, `"Valve.Open":1`), change(11, `"Valve.Open":2`),
		change(12, `"Valve.Open":0`))
	h.Want(delay(3, 10, "0"), delay(4, 10.5, "1"), delay(3, 12, "0"))
	h.SendJSON("another", `{"changes":{"Valve.Open":1}}`)
	h.Want()
}

func TestAHeartbeatIsNoChange(t *testing.T) {
	h := actortest.New(t, correlate.New, actortest.Params{"pairs": pairs})
	h.Send(change(1, `"sensor":1`),
		actortest.Record{Key: "m", Time: at(2), Payload: `{"changes":{"sensor":1,"Valve.Open":1},"heartbeat":true}`},
		change(3, `"Valve.Open":1,"heartbeat":true`))
	h.Want(delay(1, 3, "1"))
}

func TestXIsMatchedBeforeYIsStored(t *testing.T) {
	h := actortest.New(t, correlate.New, actortest.Params{"pairs": pairs})
	const both = `"sensor":"on","Valve.Open":"on"`
	h.Send(change(1, both), change(5, both), change(7, both))
	h.Want(delay(1, 5, `"on"`), delay(5, 7, `"on"`))
}

func TestPairsAreApart(t *testing.T) {
	h := actortest.New(t, correlate.New, actortest.Params{
		"pairs": append([]actortest.Params{{"x": "a", "y": "b"}}, pairs...),
	})
	h.Send(change(1, `"sensor":true`), change(2, `"b":false`), change(3, `"a":true,"Valve.Open":true`))
	h.Want(delay(1, 3, "true"))
}

func TestWithin(t *testing.T) {
	h := actortest.New(t, correlate.New, actortest.Params{"pairs": pairs, "within": time.Second})
	h.Send(change(0, `"sensor":true`), change(1000, `"Valve.Open":true`), change(1001, `"Valve.Open":true`))
	h.Want(delay(0, 1000, "true"))
}

func TestForgetsTheOldestOfTooManyValues(t *testing.T) {
	h := actortest.New(t, correlate.New, actortest.Params{"pairs": pairs})
	for i := range 256 {
		h.Send(change(float64(i), fmt.Sprint(`"sensor":`, i)))
	}
	h.Send(change(300, `"sensor":0`), change(301, `"sensor":256`))
	h.Send(change(400, `"Valve.Open":0`), change(400, `"Valve.Open":1`), change(400, `"Valve.Open":2`))
	h.Want(delay(300, 400, "0"), delay(2, 400, "2"))
	if n := h.Counter("forgotten"); n != 1 {
		t.Errorf("%d values were counted as forgotten, want 1", n)
	}
}

func TestBadParams(t *testing.T) {
	got := actortest.Problems(correlate.New,
		actortest.Params{"pairs": []any{actortest.Params{"x": "a", "z": "b"}, "ab"}, "within": "0s"})
	want := []string{
		"pairs.0.y: is required",
		`pairs.1: must be a table, not "ab"`,
		"within: must be positive",
		"pairs.0.z: is unknown; the keys here are x, y",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAPairKeepsItsChangesThroughAnEdit(t *testing.T) {
	other := actortest.Params{"x": "Valve.Open", "y": "other"}
	h := actortest.New(t, correlate.New, actortest.Params{"pairs": pairs})
	h.Send(change(1, `"sensor":1`))
	h.Replace(correlate.New, actortest.Params{"pairs": []actortest.Params{other, pairs[0]}})
	h.Send(change(5, `"Valve.Open":1`))
	h.Want(delay(1, 5, "1"))

	// The sensor changes again while no pair has it, so its first change is no longer the last.
	h.Replace(correlate.New, actortest.Params{"pairs": []actortest.Params{other}})
	h.Send(change(6, `"sensor":1`))
	h.Replace(correlate.New, actortest.Params{"pairs": pairs})
	h.Send(change(7, `"Valve.Open":1`))
	h.Want()
}

func TestAValueTooOldToMatchIsNoLoss(t *testing.T) {
	h := actortest.New(t, correlate.New, actortest.Params{"pairs": pairs, "within": "100ms"})
	for i := range 300 {
		h.Send(change(float64(i), fmt.Sprint(`"sensor":`, i)))
	}
	if n := h.Counter("forgotten"); n != 0 {
		t.Errorf("%d count as forgotten", n)
	}
}
