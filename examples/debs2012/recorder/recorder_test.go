package main

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/brume-edge/brume/sdk/go/actor"
	"github.com/brume-edge/brume/sdk/go/actortest"
)

func TestRecordsAroundTriggers(t *testing.T) {
	params := actortest.Params{"trigger": "violation", "before": "20s", "after": "70s"}
	h := actortest.New(t, New, params, "machine", "violation")
	for second := range 400 {
		at := actor.TimeOf(time.Unix(int64(second), 0))
		// A window's result is dated just before its end.
		if slices.Contains([]int{30, 90, 170, 300}, second) {
			h.Send(actortest.Record{Source: "violation", Time: at - 1, Payload: `{}`})
		}
		h.Send(actortest.Record{Source: "machine", Time: at, Payload: strconv.Itoa(second)})
		h.Restart()
	}

	// 30 gives 10 to 99, and 90 extends that to 159. 170 reaches back only to
	// 160, since nothing is recorded twice, and on to 239. 300 gives 280 to 369.
	var want []string
	for second := range 400 {
		if 10 <= second && second < 240 || 280 <= second && second < 370 {
			want = append(want, strconv.Itoa(second))
		}
	}
	h.Want(want...)
}
