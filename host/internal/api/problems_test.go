package api

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/runtime/engine"
	"github.com/brume-edge/brume/host/internal/runtime/runner"
	"github.com/brume-edge/brume/internal/must"
)

func TestAFailureIsRecentUntilTheNodeHasWorkedForAPeriod(t *testing.T) {
	all := memories{}
	for _, sample := range []struct {
		at                 time.Duration
		in, failed, recent int64
	}{
		{time.Second, 8, 7, 7},
		{time.Hour, 8, 7, 7},
		{2 * time.Hour, 8, 7, 7},
		{3 * time.Hour, 9, 7, 0},
		{3*time.Hour + time.Second, 100, 8, 1},
		{3*time.Hour + recentFor, 200, 8, 1},
		{3*time.Hour + 2*recentFor, 300, 8, 0},
	} {
		status := runner.Status{
			Elapsed: sample.at, Actors: []engine.NodeStats{{Name: "a", In: sample.in, Errors: sample.failed}},
		}
		if got := all.update(status)["a"].failed; got != sample.recent {
			t.Errorf("%+v: got %d", sample, got)
		}
	}
}

func TestFailuresThatANodeReadsAreAProblemOnlyWhenTheyAreMost(t *testing.T) {
	h := startHost(t, `
		[input.ticks]
		generate = { count = 8, interval = "", mapping = 'root.n = counter()' }
		[actor.few]
		from = ["ticks"]
		mapping = 'root = if this.n == 1 { throw("no") } else { this }'
		[actor.most]
		from = ["ticks"]
		mapping = 'root = if this.n > 1 { throw("no") } else { this }'
		[actor.unread]
		from = ["ticks"]
		mapping = 'root = if this.n == 1 { throw("no") } else { this }'
		[output.away]
		from = ["few", "most", "unread", "few.errors", "most.errors"]
		drop = {}`)
	p := h.until("other", func(p client.Pipeline) bool { return p.Outcome == "finished" })
	must.Equal(t, fmt.Sprint(p.Problems),
		"[{warning most 7 rejected rejected 7 of its last 8 records (sent to the port errors)} "+
			"{warning unread 1 rejected rejected 1 of its last 8 records (set aside)}]")
}

func TestAnErrorBlamesTheFirstNodeThatItNames(t *testing.T) {
	spec := &pipeline.Pipeline{
		Inputs: []*pipeline.Input{{Name: "meters"}}, Actors: []*pipeline.Actor{{Name: "counts"}},
		Outputs: []*pipeline.Output{{Name: "away"}},
	}
	for text, want := range map[string]string{
		"actor.counts: cannot parse input.meters: x": "counts|cannot parse input.meters: x",
		"partition 3: output.away: refused":          "away|partition 3: refused",
		"the store is damaged":                       "|the store is damaged",
	} {
		node, cause := blame(spec, errors.New(text))
		must.Equal(t, node+"|"+cause, want)
	}
}

func TestKeysAndAPauseAreAnsweredDuringALongBatch(t *testing.T) {
	h := startHost(t)
	h.send("Press", "oven", "press/2")
	h.until("plant", delivered(3))
	h.send("stuck")
	<-h.gate
	keys := must.Get(h.Keys(t.Context(), "plant", "counts", "pRESS"))(t)
	must.Equal(t, keys, client.Keys{Keys: []string{"Press", "press/2"}})
	h.expect(http.StatusOK, `"count":1`, "GET "+counts+"/state/oven", nil)

	paused := make(chan error)
	go func() {
		_, err := h.Pause(t.Context(), "plant")
		paused <- err
	}()
	h.until("plant", func(p client.Pipeline) bool { return p.Pausing && p.State == "running" })
	h.gate <- struct{}{}
	must.OK(t, <-paused)
	h.until("plant", func(p client.Pipeline) bool { return !p.Pausing && p.State == "paused" })
}

func TestStandardActorsShowTheirStateByName(t *testing.T) {
	const at = `"2024-05-01T08:00:00Z"`
	for _, c := range []struct{ use, params, want string }{
		{"detect", `fields = ["v", "tag"]`, `{"last":{"v":90,"tag":"t"}}`},
		{"trend", `field = "v", over = "1h"`, `{"count":1,"oldest":` + at + `,"latest":` + at + `,"intercept":90`},
		{"latest", ``, `{"tags":{"t":{"value":5,"time":` + at + `}}}`},
		{"alarm", `field = "v", high = 80, on_delay = "1m"`, `"next_state":"high","next_at":"2024-05-01T08:01:00Z"}`},
		{"silence", `after = "1h"`, `{"state":"reporting",`},
		{"correlate", `pairs = [{ x = "x", y = "y" }]`, `{"changes":[{"field":"y","to":1,"time":` + at + `}]}`},
		{"window", `size = "1h", aggregates = { top = "max(v)" }`, `"end":"2024-05-01T09:00:00Z","top":90}]}`},
		{"window", `count = 5, aggregates = { top = "max(v)" }`, `{"open_windows":[{"top":90}]}`},
	} {
		t.Run(c.use, func(t *testing.T) {
			h := startHost(t, fmt.Sprintf(`
				[input.once]
				generate = { interval = "1h", mapping = '''
				  root = {"k": "m1", "t": %s, "v": 90, "tag": "t", "value": 5, "changes": {"y": 1}}''' }
				key = "k"
				time = "t"
				max_delay = "0s"
				idle_after = "0s"
				[actor.a]
				from = ["once"]
				use = %q
				params = { %s }
				[output.away]
				from = ["a"]
				drop = {}`, at, c.use, c.params))
			h.until("other", func(p client.Pipeline) bool { return p.Operators[0].In.Total == 1 })
			answer := h.open("GET /v1/pipelines/other/operators/a/state/m1", nil)
			defer answer.Body.Close()
			must.Contain(t, string(must.Get(io.ReadAll(answer.Body))(t)), `"summary":`, c.want)
		})
	}
}
