package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/runtime/runner"
	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

const counts = "/v1/pipelines/plant/operators/counts"

func TestMeasurements(t *testing.T) {
	h := startHost(t)
	if p := h.until("plant", delivered(0)); p.Operators[0].Watermark != nil || p.Latency != (client.Latency{}) {
		t.Errorf("before any record: %+v", p)
	}
	h.send("a", "b", "a")
	fmt.Fprintln(h.stdin, "not JSON")
	p := h.until("plant", func(p client.Pipeline) bool {
		return p.Latency.Count == 3 && p.SetAside == 1 && p.Operators[0].StateKeys == 2
	})
	o, l := p.Operators[0], p.Operators[0].Latency
	if o.Kind != "linked" || o.In.Total != 3 || o.Out.Total != 3 || o.StateBytes == 0 || o.Watermark == nil ||
		!slices.Equal(o.From, []string{"meters"}) ||
		l.Count != 3 || l.Min <= 0 || l.Min > l.Avg || l.Avg > l.Max || o.Stretches.Instance.Count != 3 ||
		p.Inputs[0].Errors.Total != 1 {
		t.Errorf("got %+v", p)
	}
	h.expect(200, `"payload":"not JSON"`, "GET /v1/pipelines/plant/errors", nil)
	h.expect(200, `brume_operator_latency_seconds_count{pipeline="plant",node="counts",stretch="whole"} 3`+"\n",
		"GET /metrics", nil)
}

func TestRatesAreOverTheSpanBetweenSamples(t *testing.T) {
	v := view{then: runner.Status{Elapsed: 10 * time.Second}, now: runner.Status{Elapsed: 14 * time.Second}}
	if got := v.flow(1000, 900); got != (client.Flow{Total: 1000, Rate: 25}) {
		t.Errorf("got %+v", got)
	}
}

func TestAnyKeyCanBeLookedUp(t *testing.T) {
	h := startHost(t)
	keys := []string{"a", "", "/", "a/b", "a//b/", ".", "..", "../x", "50% ü?#+"}
	h.send(append(keys, "a")...)
	h.until("plant", delivered(int64(len(keys)+1)))
	for _, key := range keys {
		text, err := h.State(t.Context(), "plant", "counts", key)
		var state struct {
			Key    string
			Values struct{ Count int }
		}
		if want := 1 + strings.Count(" "+key+" ", " a "); err != nil || json.Unmarshal(text, &state) != nil ||
			state.Key != key || state.Values.Count != want {
			t.Errorf("key %q: got %s, %v", key, text, err)
		}
	}
	h.expect(200, `"key":"a/b"`, "GET "+counts+"/state/a/b", nil)
}

func TestALargeKeyIsShownInPart(t *testing.T) {
	h, before := startHost(t), 0
	for _, sent := range []int{maxEntries, maxEntries + 1} {
		h.send(slices.Repeat([]string{"a"}, sent-before)...)
		h.until("plant", delivered(int64(sent)))
		before = sent
		text, err := h.State(t.Context(), "plant", "counts", "a")
		must.OK(t, err)
		var state struct {
			Collections struct{ Seen []json.RawMessage }
			Truncated   bool
		}
		must.OK(t, json.Unmarshal(text, &state))
		if len(state.Collections.Seen) != maxEntries || state.Truncated != (sent > maxEntries) {
			t.Errorf("of %d entries it shows %d, and truncated is %t",
				sent, len(state.Collections.Seen), state.Truncated)
		}
	}
}

func TestClearRefusals(t *testing.T) {
	h := startHost(t)
	h.expect(404, `did you mean "plant"`, "GET /v1/pipelines/plan", nil)
	h.expect(404, `did you mean "counts"`, "GET /v1/pipelines/plant/operators/count", nil)
	h.expect(404, `did you mean "counts"`, "PUT /v1/pipelines/plant/operators/count/parallelism",
		strings.NewReader(`{"parallelism":2}`))
	h.expect(404, `did you mean "counts"`, "GET /v1/getlatency?operator=count&type=avg", nil)
	h.expect(404, `did you mean "away"`, "GET /v1/pipelines/plant/nodes/awai/tap", nil)
	h.expect(404, `no state for the key "x"`, "GET "+counts+"/state/x", nil)
	h.expect(404, "openapi.json", "GET /v1/pipeline", nil)
	h.expect(405, "takes POST", "GET /v1/setoperatorparallelism?operator=counts&parallelism=2", nil)
	for _, n := range []string{"0", "-1", "129", "1.5", `"2"`, "null", "99999999999999999999"} {
		h.expect(400, "from 1 to 128", "PUT "+counts+"/parallelism", strings.NewReader(`{"parallelism":`+n+`}`))
		h.expect(400, "from 1 to 128", "POST /v1/setoperatorparallelism?operator=counts&parallelism="+n, nil)
	}
	h.expect(400, "is missing", "PUT "+counts+"/parallelism", strings.NewReader(`{}`))
	h.expect(400, "not a JSON object", "PUT "+counts+"/parallelism", strings.NewReader(`4`))
	h.expect(400, "min, max, avg", "GET /v1/getlatency?operator=counts&type=p99", nil)
	h.expect(400, "operator is missing", "GET /v1/getoperatorparallelism", nil)
	h.expect(400, "from 1 to 1000", "GET /v1/pipelines/plant/nodes/away/tap?rate=1001", nil)
	h.expect(413, "at most", "PUT "+counts+"/parallelism", bytes.NewReader(make([]byte, maxBody+1)))
	large := make([]byte, app.MaxModule+1)
	h.expect(413, "a module may have at most 32",
		"PUT "+counts+"/module", bytes.NewReader(large), "Expect", "100-continue")
	// with no length
	h.expect(413, "a module may have at most 32", "PUT "+counts+"/module", io.MultiReader(bytes.NewReader(large)))
	h.expect(422, "the module", "PUT "+counts+"/module", strings.NewReader("not a module"))
	h.expect(422, "standard input", "POST /v1/pipelines/plant/reload", nil)
	h.expect(200, `"parallelism":1`, "GET "+counts, nil)
}

func TestAStoppedPipelineAndNamesakes(t *testing.T) {
	h := startHost(t, brief)
	h.until("other", func(p client.Pipeline) bool { return p.State == "stopped" && p.Outputs[0].Out.Total == 1 })
	h.expect(503, "other is not running", "GET /readyz", nil)
	h.expect(200, "ok", "GET /healthz", nil)
	for _, request := range []string{
		"POST pause", "POST reload", "GET savepoint", "GET nodes/away/tap", "GET operators/counts/state/",
		"PUT operators/counts/parallelism", "PUT operators/counts/module",
	} {
		h.expect(409, "has stopped", strings.Replace(request, " ", " /v1/pipelines/other/", 1),
			strings.NewReader(`{"parallelism":2}`))
	}
	h.expect(200, `{"operators":["plant/counts","other/counts"]}`, "GET /v1/getalloperators", nil)
	h.expect(400, "plant/counts, other/counts", "GET /v1/getoperatorparallelism?operator=counts", nil)
	h.expect(200, `{"operator":"plant/counts","parallelism":3}`,
		"POST /v1/setoperatorparallelism?operator=plant/counts&parallelism=3", nil)
	h.until("plant", func(p client.Pipeline) bool { return p.Operators[0].Parallelism == 3 })
}

func TestAStuckActorHoldsUpNoLook(t *testing.T) {
	h := startHost(t)
	h.send("stuck")
	<-h.gate
	defer func() { h.gate <- struct{}{} }()
	h.expect(200, `"name":"counts"`, "GET /v1/pipelines", nil)
	h.expect(200, "brume_pipeline_running", "GET /metrics", nil)
	h.expect(200, "ok", "GET /readyz", nil)
	h.expect(200, `"latency_ns":0`, "GET /v1/getlatency?operator=counts&type=max", nil)
}

func TestATapThatIsNotReadHoldsNothingUp(t *testing.T) {
	h := startHost(t)
	const tap = "GET /v1/pipelines/plant/nodes/counts/tap?rate=1000"
	var bodies []io.Closer
	for range maxTaps {
		bodies = append(bodies, h.open(tap, nil).Body) //nolint:bodyclose // They are closed below.
	}
	h.expect(429, "close one", tap, nil)
	h.send(slices.Repeat([]string{strings.Repeat("k", 1000)}, 5000)...)
	h.until("plant", delivered(5000))
	for _, body := range bodies {
		body.Close()
	}
	if !rig.Until(func() bool {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		return errors.Is(h.Tap(ctx, "plant", "away", 1, func(client.Sample) error { return io.EOF }), io.EOF)
	}) {
		t.Error("closed taps still count")
	}
}

func TestASamplerDropsWhatItCannotPassOn(t *testing.T) {
	s := &sampler{queue: make(chan client.Sample, 2)}
	s.allowed.Store(3)
	see := func(payloads ...string) {
		for _, payload := range payloads {
			s.see("", &record.Record{Payload: []byte(payload)})
		}
	}
	see("1", strings.Repeat("2", maxSample+1), "queue is full")
	first, long := <-s.queue, <-s.queue
	see("3", "over the rate")
	if third := <-s.queue; string(first.Record) != "1" || len(long.Text) != maxSample || third.Dropped != 1 ||
		len(s.queue) != 0 || s.dropped.Load() != 1 {
		t.Errorf("got %+v, %+v, and %d dropped", first, third, s.dropped.Load())
	}
}

func TestStateIsMeasuredInStrides(t *testing.T) {
	s, want := store.NewMemory(), stateSize{keys: scanStride + 1}
	for i := range want.keys {
		key := store.AppendKeyedKey(store.Keyed.Of("a"), fmt.Append(nil, i))
		must.OK(t, s.Commit([]store.Change{
			{Key: key, Value: []byte{1}}, {Key: store.AppendKeyedKey(store.Keyed.Of("ab"), key), Value: []byte{1}},
		}))
		want.bytes += int64(len(key) + 1)
	}
	if got, err := measureState(t.Context(), []store.Reader{s}, "a"); got != want || err != nil {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestBottleneck(t *testing.T) {
	for _, c := range []struct {
		load   float64
		before int64
		out    client.Output
		want   string
	}{
		{0.2, 0, client.Output{}, ""},
		{0.9, 0, client.Output{}, "slow"},
		{0.9, 0, client.Output{BacklogBytes: 95, MaxBacklog: 100}, "out"},
		{0.9, 10, client.Output{BacklogRecords: 50}, "out"},
		{0.9, 10, client.Output{BacklogRecords: 50, Out: client.Flow{Total: 10}}, "slow"},
		{0.2, 90, client.Output{BacklogRecords: 50}, ""},
		{0.2, 10, client.Output{BacklogRecords: 50, Out: client.Flow{Rate: 1000}}, ""},
	} {
		c.out.Name = "out"
		then := runner.Status{Outputs: make([]runner.OutputStatus, 1)}
		then.Outputs[0].Records = c.before
		p := client.Pipeline{
			Operators: []client.Operator{
				{Name: "quick", Load: 0.1, Busy: 0.1}, {Name: "slow", Load: c.load, Busy: 0.05},
			},
			Outputs: []client.Output{c.out},
		}
		if got := bottleneck(p, then); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
