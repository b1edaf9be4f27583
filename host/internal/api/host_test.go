package api

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/wiring"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
	"github.com/brume-edge/brume/sdk/go/actor"
)

const testToken = "open-sesame"

// counter counts each key's records. One with the key "stuck" waits for the gate.
type counter struct {
	count actor.State[int64]
	seen  actor.Map[int64, bool]
	gate  chan struct{}
}

func (c *counter) Setup(s *actor.Setup) error {
	c.count, c.seen = actor.NewState[int64](s, "count"), actor.NewMap[int64, bool](s, "seen")
	s.NeedPayload()
	return nil
}

func (c *counter) Receive(ctx *actor.Context, rec actor.Record) error {
	if rec.Key() == "stuck" {
		c.gate <- struct{}{}
		<-c.gate
	}
	c.seen.Set(ctx, c.count.Get(ctx), true)
	c.count.Set(ctx, c.count.Get(ctx)+1)
	ctx.Forward()
	return nil
}

const plant = `
[input.meters]
stdin = {}
key = "k"

[actor.counts]
from = ["meters"]
use = "counter"

[output.away]
from = ["counts"]
drop = {}
`

// brief ends at once.
const brief = `
[input.once]
generate = { count = 1, interval = "", mapping = "root = {}" }

[actor.counts]
from = ["once"]
use = "counter"

[output.away]
from = ["counts"]
drop = {}
`

// A testHost runs the pipeline plant, and any others, with the API on loopback.
type testHost struct {
	*client.Client
	t     *testing.T
	url   string
	stdin io.Writer
	gate  chan struct{}
}

func startHost(t *testing.T, others ...string) *testHost {
	dir, log := t.TempDir(), new(rig.Capture)
	stdin, feed := io.Pipe()
	h := &testHost{t: t, stdin: feed, gate: make(chan struct{})}
	a := wiring.NewApp(app.Options{
		StateDir: dir, CacheDir: dir, Measure: true, Stdin: stdin, Log: slog.New(slog.NewTextHandler(log, nil)),
		Actors:    map[string]func() actor.Actor{"counter": func() actor.Actor { return &counter{gate: h.gate} }},
		LookupEnv: func(name string) (string, bool) { return map[string]string{TokenVariable: testToken}[name], true },
	})
	t.Cleanup(a.Close)
	var pipelines []*app.Pipeline
	for i, text := range append([]string{plant}, others...) {
		file := filepath.Join(dir, []string{"plant", "other"}[i]+".toml")
		must.OK(t, os.WriteFile(file, []byte(text), 0o600))
		p, err := a.Load(t.Context(), file)
		must.OK(t, err)
		pipelines = append(pipelines, p)
	}
	ctx, stop := context.WithCancel(context.Background())
	ready, ended := make(chan struct{}), make(chan error, 1)
	go func() { ended <- Run(ctx, a, Options{Listen: "127.0.0.1:0"}, pipelines, func() { close(ready) }) }()
	select {
	case <-ready:
	case err := <-ended:
		t.Fatal(err)
	}
	t.Cleanup(func() {
		stop()
		must.OK(t, <-ended)
		feed.Close()
	})
	h.url = regexp.MustCompile(`http://[\d.:]+`).FindString(log.String())
	var err error
	h.Client, err = client.New(client.Options{URL: h.url, Token: testToken})
	must.OK(t, err)
	return h
}

func (h *testHost) send(keys ...string) {
	var text strings.Builder
	for _, key := range keys {
		quoted, _ := json.Marshal(key)
		fmt.Fprintf(&text, `{"k":%s}`+"\n", quoted)
	}
	_, err := io.WriteString(h.stdin, text.String())
	must.OK(h.t, err)
}

// until waits for a condition on a pipeline.
func (h *testHost) until(name string, condition func(client.Pipeline) bool) (p client.Pipeline) {
	h.t.Helper()
	if !rig.Until(func() bool {
		var err error
		p, err = h.Pipeline(h.t.Context(), name)
		return err == nil && condition(p)
	}) {
		h.t.Fatalf("it stays at %+v", p)
	}
	return p
}

func delivered(n int64) func(client.Pipeline) bool {
	return func(p client.Pipeline) bool { return p.Outputs[0].Out.Total == n }
}

// open makes a request such as "GET /path" with the token. Headers come in pairs, and replace that.
func (h *testHost) open(request string, body io.Reader, headers ...string) *http.Response {
	h.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(h.t.Context(), method, h.url+path, body)
	must.OK(h.t, err)
	r.Header.Set("Authorization", "Bearer "+testToken)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	answer, err := http.DefaultClient.Do(r)
	must.OK(h.t, err)
	return answer
}

// expect checks an answer's status and a part of its text, or of its error.
func (h *testHost) expect(status int, part, request string, body io.Reader, headers ...string) {
	h.t.Helper()
	answer := h.open(request, body, headers...)
	defer answer.Body.Close()
	text, err := io.ReadAll(io.LimitReader(answer.Body, 1<<20))
	must.OK(h.t, err)
	if answer.StatusCode >= 400 {
		var failure client.Error
		must.OK(h.t, json.Unmarshal(text, &failure))
		text = []byte(failure.Message)
	}
	if answer.StatusCode != status || !strings.Contains(string(text), part) {
		h.t.Errorf("%s: got %d %.300s, want %d %s", request, answer.StatusCode, text, status, part)
	}
}
