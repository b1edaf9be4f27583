package latest_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/brume-edge/brume/plugins/latest"
	"github.com/brume-edge/brume/sdk/go/actor"
	"github.com/brume-edge/brume/sdk/go/actortest"
)

func at(second int, tag, value string) actortest.Record {
	return actortest.Record{
		Key: "m", Time: actor.Time(second) * 1e9, Payload: fmt.Sprintf(`{"tag":%q,"value":%s}`, tag, value),
	}
}

func row(second int, members string) string {
	return fmt.Sprintf(`{"key":"m","time":%q,%s}`, actor.Time(second)*1e9, members)
}

func TestValuesAreCopiedAsTheyCame(t *testing.T) {
	h := actortest.New(t, latest.New, nil)
	h.Send(at(1, "version", "1.10"), at(2, "axes", "[1,2]"), at(3, "n", "18446744073709551615"), at(4, "axes", "null"))
	want := row(4, `"axes":null,"n":18446744073709551615,"version":1.10`)
	if got := h.Take(""); len(got) != 4 || got[3].Payload != want {
		t.Errorf("got %v, want %s at the end", got, want)
	}
}

func TestAReadingIsLateOnlyIfItsTagHasANewerOne(t *testing.T) {
	h := actortest.New(t, latest.New, nil)
	h.Send(at(100, "temp", "70"), at(5, "setpoint", "75"), at(99, "temp", "69"))
	h.Want(row(100, `"temp":70`), row(100, `"setpoint":75,"temp":70`))
	h.WantOn("late", `{"tag":"temp","value":69}`)
}

func TestAJumpOfTheClockGivesADayOfRows(t *testing.T) {
	h := actortest.New(t, latest.New, actortest.Params{"every": "1h"})
	h.Send(at(0, "a", "1"), at(1_800_000_000, "b", "2"))
	h.End()
	if got := h.Take(""); len(got) != 26 || got[25].Payload != row(1_800_000_000, `"a":1,"b":2`) {
		t.Errorf("got %d rows: %v", len(got), got)
	}
}

func TestTagsAreBounded(t *testing.T) {
	h := actortest.New(t, latest.New, actortest.Params{"every": "1h"})
	for i := range 4099 {
		h.Send(at(1, fmt.Sprint(i), "0"))
	}
	h.Send(at(1, "0", "1"), at(1, "time", "0"), at(1, "", "0"))
	if dropped, rejected := h.Counter("dropped"), h.Rejections(); dropped != 3 || len(rejected) != 2 {
		t.Errorf("dropped %d, and rejected %v", dropped, rejected)
	}
}

func TestBadParams(t *testing.T) {
	got := actortest.Problems(latest.New, actortest.Params{"name": 3, "every": "0s"})
	if want := []string{
		"name: must be text in quotes, not 3", "every: must be at least 1ms",
	}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
