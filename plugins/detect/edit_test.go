package detect_test

import (
	"testing"

	"github.com/brume-edge/brume/plugins/detect"
	"github.com/brume-edge/brume/sdk/go/actortest"
)

func TestAFieldKeepsItsValueThroughAnEdit(t *testing.T) {
	watching := func(fields ...string) actortest.Params { return actortest.Params{"fields": fields} }
	h := actortest.New(t, detect.New, watching("a", "c"))
	h.SendJSON("k", `{"a":1,"b":2,"c":"x"}`)
	h.Replace(detect.New, watching("c", "b", "a"))
	h.SendJSON("k", `{"a":1,"b":2,"c":"x"}`)
	h.Want()
	h.Replace(detect.New, watching("b", "a"))
	h.SendJSON("k", `{"a":5,"b":2,"c":"x"}`)
	h.Want(changes("k", `"a":5`))

	// What changed while it was not watched is not put down to a later record.
	h.Replace(detect.New, watching("a"))
	h.SendJSON("k", `{"a":5,"b":3}`)
	h.Replace(detect.New, watching("a", "b"))
	h.SendJSON("k", `{"a":5,"b":3}`, `{"a":5,"b":4}`)
	h.Want(changes("k", `"b":4`))
}
