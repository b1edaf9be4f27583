package reorder_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/brume-edge/brume/plugins/reorder"
	"github.com/brume-edge/brume/sdk/go/actortest"
)

func TestRecordsComeOutUnchanged(t *testing.T) {
	in := []actortest.Record{
		{Key: "k", Time: 3e9, Payload: `{ "v": 1.50 }`, Meta: map[string]string{"site": "north"}},
		{Key: "k", Time: 2e9, Tombstone: true},
		{Key: "k", Time: 2e9, Payload: ""},
		{Key: "k", Time: 1e9, Payload: "not JSON \xff"},
		{Key: "k", Time: 1e9 - 1, Payload: `"late"`},
	}
	h := actortest.New(t, reorder.New, nil)
	h.MaxDelay = 2 * time.Second
	h.Send(in...)
	h.Restart()
	h.AdvanceWatermark(3e9)
	if got, want := h.Take(""), []actortest.Record{in[3], in[1], in[2], in[0]}; !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
	if h.WantOn("late", `"late"`); len(h.Keys()) != 0 {
		t.Errorf("state is left for %q", h.Keys())
	}
}
