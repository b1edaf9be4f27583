package window_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/brume-edge/brume/plugins/window"
	"github.com/brume-edge/brume/sdk/go/actor"
	"github.com/brume-edge/brume/sdk/go/actortest"
)

func TestPartsMergeInTheirOrder(t *testing.T) {
	at := func(second, v int) actortest.Record {
		return actortest.Record{Key: "a", Time: actor.Time(second) * 1e9, Payload: fmt.Sprintf(`{"v":%d}`, v)}
	}
	h := actortest.New(t, window.New, actortest.Params{
		"size": "10s", "aggregates": actortest.Params{"all": "collect(v)", "last": "last(v)"},
	})
	h.MaxDelay = time.Minute
	// The key is new, and then gets an earlier window.
	h.SendPart(at(15, 1), at(15, 2))
	h.SendPart(at(15, 3), at(5, 4))
	h.Send(at(15, 5))
	h.SendPart(at(15, 6))
	h.AdvanceWatermark(10e9)
	h.Want(`{"key":"a","start":"1970-01-01T00:00:00Z","end":"1970-01-01T00:00:10Z","all":[4],"last":4}`)
	h.SendPart(at(5, 7))
	h.WantOn("late", `{"v":7}`)
	h.AdvanceWatermark(20e9)
	h.Want(`{"key":"a","start":"1970-01-01T00:00:10Z","end":"1970-01-01T00:00:20Z","all":[1,2,3,5,6],"last":6}`)
	if keys := h.Keys(); len(keys) > 0 {
		t.Errorf("%q still have state", keys)
	}
}
