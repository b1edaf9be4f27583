package client_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/internal/must"
)

// A fakeFlink gives the answers that a real cluster, as in e2e, cannot be made to give on cue.
// It never gets round to a rescale.
type fakeFlink struct {
	mu sync.Mutex
	// answers are by path. One with "errors" has the status 500.
	answers map[string]string
	// metrics are those of the vertex w. The first request only has them collected, and gets none.
	metrics   map[string]string
	collected bool
	puts      chan string
}

func newFakeFlink() *fakeFlink {
	return &fakeFlink{puts: make(chan string, 2), metrics: map[string]string{}, answers: map[string]string{
		"/v1/overview": `{"slots-total": 64}`,
		"/v1/jobs/overview": `{"jobs": [{"jid": "j", "state": "RUNNING"}, {"jid": "old", "state": "CANCELED"},
			{"jid": "gone", "state": "RUNNING"}]}`,
		"/v1/jobs/old": `{"jid": "old", "name": "plant", "state": "CANCELED", "vertices": [{"id": "w", "name": ` +
			`"wear"}]}`,
		"/v1/jobs/j": `{"jid": "j", "name": "plant", "state": "RUNNING", "vertices": [
			{"id": "a", "name": "Map", "parallelism": 1}, {"id": "b", "name": "Map", "parallelism": 1},
			{"id": "w", "name": "wear -> sink", "parallelism": 40, "status": "RUNNING"}]}`,
		"/v1/jobs/j/checkpoints/config": `{"interval": 1000}`,
		"/v1/jobs/j/checkpoints":        `{"counts": {"completed": 1}}`,
		"/v1/jobs/j/resource-requirements": `{"a": {"parallelism": {"lowerBound": 2, "upperBound": 3}},
			"w": {"parallelism": {"lowerBound": 30, "upperBound": 40}}}`,
	}}
}

func (f *fakeFlink) serve(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch answer, ok := f.answers[r.URL.Path]; {
	case r.Method == http.MethodPut:
		body, _ := io.ReadAll(r.Body)
		f.puts <- string(body)
	case r.URL.Path == "/v1/jobs/j/vertices/w/metrics" && len(r.RequestURI) < 4096:
		var list []string
		for id, value := range f.metrics {
			if wanted := r.FormValue("get"); f.collected && (wanted == "" || strings.Contains(","+wanted, ","+id)) {
				list = append(list, fmt.Sprintf(`{"id": %q, "value": %q}`, id, value))
			}
		}
		f.collected = true
		fmt.Fprintf(w, "[%s]", strings.Join(list, ","))
	case !ok:
		http.NotFound(w, r)
	case strings.Contains(answer, `"errors"`):
		http.Error(w, answer, http.StatusInternalServerError)
	default:
		fmt.Fprint(w, answer)
	}
}

func (f *fakeFlink) histogram(operator string, instance int, least, mean, most string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	id := fmt.Sprintf("%d.latency.source_id.%064d.operator_id.%s.operator_subtask_index.%[1]d.latency_",
		instance, 0, operator)
	f.metrics[id+"min"], f.metrics[id+"mean"], f.metrics[id+"max"] = least, mean, most
}

func (f *fakeFlink) adapter(t *testing.T) *client.Flink {
	return must.Get(client.NewFlink(client.Options{URL: serve(t, f.serve)}))(t)
}

func TestFlinksNames(t *testing.T) {
	flink := newFakeFlink().adapter(t)
	must.Equal(t, must.Get(flink.OperatorNames(t.Context()))(t), []string{"a", "b", "wear"})
	for _, name := range []string{"wear", "wear -> sink", "plant/wear", "j/wear -> sink", "w", "j/w"} {
		must.Equal(t, must.Get(flink.Parallelism(t.Context(), name))(t), 40)
	}
	for name, want := range map[string]string{"Map": "choose from a, b", "waer": `mean "wear"`, "sink": `name "wear"`} {
		_, err := flink.Parallelism(t.Context(), name)
		fails(t, err, want)
	}
}

func TestFlinksLatency(t *testing.T) {
	fake := newFakeFlink()
	flink := fake.adapter(t)
	for instance := range 38 {
		fake.histogram("w", instance, "3", "10.5", "20")
	}
	fake.histogram("w", 38, "2", "49.5", "70")
	fake.histogram("w", 39, "NaN", "NaN", "NaN")
	fake.histogram("w", 40, "0", "500", "900")   // An instance from before a rescale.
	fake.histogram("sink", 0, "1", "500", "900") // Further down the chain.
	for of, want := range map[client.LatencyType]string{client.Min: "2ms", client.Avg: "11.5ms", client.Max: "70ms"} {
		must.Equal(t, must.Get(flink.Latency(t.Context(), "wear", of))(t).String(), want)
	}
	fake.histogram("w", 0, "-4", "1", "lots")
	for of, want := range map[client.LatencyType]string{
		client.Min: "clocks", client.Max: "lots", "p99": "choose from",
	} {
		_, err := flink.Latency(t.Context(), "wear", of)
		fails(t, err, want)
	}
}

func TestAFlinkRescaleThatNeverComes(t *testing.T) {
	for n, bounds := range map[int]string{50: `"lowerBound":30,"upperBound":50`, 5: `"lowerBound":5,"upperBound":5`} {
		fake := newFakeFlink()
		flink := fake.adapter(t)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		result := make(chan error)
		go func() { result <- flink.SetParallelism(ctx, "wear", n) }()
		select {
		case put := <-fake.puts:
			must.Equal(t, put, `{"a":{"parallelism":{"lowerBound":2,"upperBound":3}},"w":{"parallelism":{`+bounds+`}}}`)
		case err := <-result:
			t.Fatalf("it has not waited: %v", err)
		}
		cancel()
		if err := <-result; !errors.Is(err, context.Canceled) {
			t.Errorf("the wait has ended with %v", err)
		}
	}
}

func TestFlinkRescalesThatAreRefused(t *testing.T) {
	for want, answer := range map[string][2]string{
		"takes no checkpoints":        {"/checkpoints/config", `{"interval": 9223372036854775807}`},
		"has completed no checkpoint": {"/checkpoints", `{"counts": {"failed": 3}}`},
		"is RESTARTING":               {"", `{"jid": "j", "state": "RESTARTING", "vertices": [{"name": "wear"}]}`},
		"Flink says: no leader": {"/checkpoints",
			`{"errors": ["a.RestException: no leader\n\ts3cret"]}`},
		"jobmanager.scheduler: adaptive": {"/resource-requirements", `{"errors": ["Internal server error.",
			"<Exception on server side:\njava.lang.UnsupportedOperationException: Use the AdaptiveScheduler.\n"]}`},
	} {
		fake := newFakeFlink()
		fake.answers["/v1/jobs/j"+answer[0]] = answer[1]
		flink := fake.adapter(t)
		fails(t, flink.SetParallelism(t.Context(), "wear", 2), want)
		fails(t, flink.SetParallelism(t.Context(), "wear", -1), "from 1 up")
		must.Equal(t, len(fake.puts), 0)
	}
}

func TestAnUnknownEngine(t *testing.T) {
	_, err := load(t, 0, `operator.a = { url = "http://127.0.0.1", engine = "flnk" }`)
	fails(t, err, `operator.a: engine = "flnk" is unknown; did you mean "flink"?`)
}
