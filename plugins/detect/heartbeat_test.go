package detect_test

import (
	"testing"
	"time"

	"github.com/brume-edge/brume/plugins/detect"
	"github.com/brume-edge/brume/sdk/go/actortest"
)

func TestFirstAndHeartbeatCanBeAddedToStoredState(t *testing.T) {
	params := actortest.Params{"fields": []string{"a", "b"}, "keep": []string{"lot"}, "deadband": 1}
	h := actortest.New(t, detect.New, params)
	h.SendJSON("k", `{"a":1}`)
	params["first"], params["heartbeat"] = true, "1m"
	h.Replace(detect.New, params)
	h.SendJSON("k", `{"a":1,"b":2}`)
	h.Want(changes("k", `"b":2`))

	// Neither time alone nor a record with no value shows that the values still hold.
	h.AdvanceClock(time.Hour)
	h.SendJSON("k", `{"a":null}`)
	h.Want()
	h.SendJSON("k", `{"a":1.5,"lot":7}`, `{"a":1}`)
	h.Want(`{"key":"k","time":"1970-01-01T01:00:00Z","changes":{"a":1,"b":2},"heartbeat":true,"lot":7}`)
}
