package join

import (
	"slices"
	"testing"
	"time"

	"github.com/brume-edge/brume/sdk/go/actor"
	"github.com/brume-edge/brume/sdk/go/actortest"
)

func start(t *testing.T, kind string) *actortest.Harness {
	return actortest.New(t, New, actortest.Params{
		"left": "orders", "right": "scans", "within": "5s", "kind": kind,
	}, "scans", "orders")
}

func second(n int) actor.Time { return actor.Time(n) * actor.Time(time.Second) }

func from(source string, at int, payload string) actortest.Record {
	return actortest.Record{Key: "k", Source: source, Time: second(at), Payload: payload}
}

func TestPairsWithinTheIntervalBothEndsIncluded(t *testing.T) {
	h := start(t, "inner")
	h.Send(from("scans", 4, `4`), from("scans", 5, `5`), from("orders", 10, `{"id":1}`))
	h.Restart()
	other := from("scans", 11, `11`)
	other.Key = "other"
	h.Send(other, from("scans", 15, `15`), from("scans", 15, `15.5`), from("scans", 16, `16`))
	h.Want(
		`{"key":"k","time":"1970-01-01T00:00:10Z","left":{"id":1},"right":5}`,
		`{"key":"k","time":"1970-01-01T00:00:15Z","left":{"id":1},"right":15}`,
		`{"key":"k","time":"1970-01-01T00:00:15Z","left":{"id":1},"right":15.5}`)
	h.AdvanceWatermark(second(21) + 1)
	if keys := h.Keys(); len(keys) > 0 {
		t.Errorf("state is left for %q", keys)
	}
}

func TestLeftReportsOnlyOnceNoPartnerCanCome(t *testing.T) {
	h := start(t, "left")
	h.Send(from("orders", 0, `1`))
	h.AdvanceWatermark(second(5))
	h.Want()
	h.AdvanceWatermark(second(5) + 1)
	h.Want(`{"key":"k","time":"1970-01-01T00:00:05Z","left":1,"right":null}`)

	h.Send(from("orders", 10, `2`), from("scans", 11, `3`), from("orders", 17, `4`), from("orders", 18, `5`))
	h.End()
	h.Want(
		`{"key":"k","time":"1970-01-01T00:00:11Z","left":2,"right":3}`,
		`{"key":"k","time":"1970-01-01T00:00:22Z","left":4,"right":null}`,
		`{"key":"k","time":"1970-01-01T00:00:23Z","left":5,"right":null}`)
	if keys := h.Keys(); len(keys) > 0 {
		t.Errorf("state is left for %q", keys)
	}
}

func TestSetsAsideWhatItCannotJoin(t *testing.T) {
	h := start(t, "left")
	tombstone := from("orders", 10, "")
	tombstone.Tombstone = true
	h.Send(from("scans", 10, `1`), from("orders", 9, `2`), from("orders", 10, `{"cut`), tombstone)
	h.End()
	h.Want()
	h.WantOn("late", `2`)
	if got := h.Rejections(); len(got) != 2 || got[0].Reason != "the payload is not JSON" {
		t.Errorf("rejected %v", got)
	}
}

func TestBadParams(t *testing.T) {
	for want, params := range map[string]actortest.Params{
		`left: must be one of a, b, not "c"`:            {"left": "c", "right": "b", "within": "1s"},
		`right: must differ from left`:                  {"left": "a", "right": "a", "within": "1s"},
		`within: is required`:                           {"left": "a", "right": "b"},
		`within: must not be negative`:                  {"left": "a", "right": "b", "within": "-1s"},
		`kind: must be one of inner, left, not "outer"`: {"left": "a", "right": "b", "within": "0s", "kind": "outer"},
	} {
		if got := actortest.Problems(New, params, "a", "b"); !slices.Equal(got, []string{want}) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	got := actortest.Problems(New, actortest.Params{"left": "a", "right": "b", "within": "1s"}, "a", "b", "c")
	if want := "right: and left must be the only entries of from, which has a, b, c"; !slices.Equal(got,
		[]string{want}) {
		t.Errorf("got %q, want %q", got, want)
	}
}
