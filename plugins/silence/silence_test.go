package silence_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/brume-edge/brume/plugins/silence"
	"github.com/brume-edge/brume/sdk/go/actor"
	"github.com/brume-edge/brume/sdk/go/actortest"
)

func at(second int, payload string) actortest.Record {
	return actortest.Record{Key: "m", Time: actor.Time(second) * 1e9, Payload: payload}
}

func change(second int, state string, lastSeen int) string {
	return fmt.Sprintf(`{"key":"m","time":%q,"state":%q,"last_seen":%q}`,
		actor.Time(second)*1e9, state, actor.Time(lastSeen)*1e9)
}

func TestOnlyRecordsWithTheFieldCount(t *testing.T) {
	h := actortest.New(t, silence.New, actortest.Params{"after": "10s", "field": "v"})
	h.Send(at(0, `{"v":1}`), at(8, `{"w":1}`), at(9, `{"v":null}`), at(12, `{"v":0}`))
	h.Want(change(10, "silent", 0), change(12, "reporting", 0))
}

func TestALateRecordIsASignOfLife(t *testing.T) {
	h := actortest.New(t, silence.New, actortest.Params{"after": "10s"})
	h.Send(at(100, `{}`))
	h.AdvanceWatermark(110e9 + 1)
	h.Send(at(3, `{}`))
	h.AdvanceWatermark(200e9)
	h.Want(change(110, "silent", 100), change(110, "reporting", 100), change(120, "silent", 110))
}

func TestTheStateReadsPlainly(t *testing.T) {
	h := actortest.New(t, silence.New, actortest.Params{"after": "10s"})
	h.Send(at(1, `{}`))
	h.AdvanceWatermark(20e9)
	const want = `{"state":"silent","since":"1970-01-01T00:00:11Z","last_seen":"1970-01-01T00:00:01Z"}`
	if got := h.State("m", "silence"); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestBadParams(t *testing.T) {
	got := actortest.Problems(silence.New, actortest.Params{"after": "0s", "field": "", "expect": []any{"a", 7, 1.10}})
	want := []string{
		"after: must be longer than 0", `field: must be the name of a field, not ""`,
		"expect.2: must be text in quotes, not 1.1",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
