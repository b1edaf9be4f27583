package client_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/internal/must"
)

func serve(t *testing.T, handle http.HandlerFunc) string {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server.URL
}

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

// tinyEngine is all that another engine needs. Its one operator is "ball".
func tinyEngine(token string) http.HandlerFunc {
	var parallelism atomic.Pointer[string]
	parallelism.Store(new("1"))
	return func(w http.ResponseWriter, r *http.Request) {
		switch call := r.Method + " " + r.URL.Path; {
		case r.Header.Get("Authorization") != token:
			http.Error(w, "no", http.StatusUnauthorized)
		case call == "GET /v1/getalloperators":
			fmt.Fprint(w, `{"operators": ["ball"]}`)
		case r.FormValue("operator") != "ball":
			http.Error(w, `{"error": "no such operator"}`, http.StatusNotFound)
		case call == "GET /v1/getlatency":
			fmt.Fprintf(w, `{"latency_ns": %d}`, map[string]int{"min": 1, "avg": 2, "max": 3}[r.FormValue("type")])
		case call == "POST /v1/setoperatorparallelism":
			parallelism.Store(new(r.FormValue("parallelism")))
			fallthrough
		case call == "GET /v1/getoperatorparallelism":
			fmt.Fprintf(w, `{"parallelism": %s}`, *parallelism.Load())
		}
	}
}

func load(t *testing.T, timeout time.Duration, table string) (client.Controller, error) {
	file := filepath.Join(t.TempDir(), "adapters.toml")
	must.OK(t, os.WriteFile(file, []byte(table), 0o600))
	return client.LoadController(file, timeout)
}

func fails(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("got %v, want %q and no secret", err, part)
	}
}

func TestAControllerSteersOtherEngines(t *testing.T) {
	t.Setenv("LEFT_TOKEN", "s3cret")
	left, right := serve(t, tinyEngine("Bearer s3cret")), serve(t, tinyEngine(""))
	c, err := load(t, 0, fmt.Sprintf(`[operator]
ball = { url = %q, token_env = "LEFT_TOKEN" }
far = { url = %q, name = "ball" }
gone = { url = %[2]q }
locked = { url = %[1]q, name = "ball" }`, left, right))
	must.OK(t, err)
	ctx := t.Context()
	names, err := c.OperatorNames(ctx)
	fails(t, err, "gone: no such operator\nlocked: "+left+" answers 401")
	errSet := c.SetParallelism(ctx, "far", 4)
	far, errFar := c.Parallelism(ctx, "far")
	ball, errBall := c.Parallelism(ctx, "ball")
	latency, errLatency := c.Latency(ctx, "ball", client.Max)
	if err := errors.Join(errSet, errFar, errBall, errLatency); err != nil || far != 4 || ball != 1 || latency != 3 ||
		!slices.Equal(names, []string{"ball", "far"}) {
		t.Errorf("got %v, %d, %d, %d, %v", names, far, ball, latency, err)
	}
	fails(t, c.SetParallelism(ctx, "bal", 2), `did you mean "ball"`)
}

func TestAnEngineThatHangs(t *testing.T) {
	c, err := load(t, 50*time.Millisecond, fmt.Sprintf("operator.ball.url = %q", serve(t, hang)))
	must.OK(t, err)
	_, errNames := c.OperatorNames(t.Context())
	errTap := c["ball"].Client.Tap(t.Context(), "p", "n", 1, nil)
	for _, err := range []error{errNames, errTap, c.SetParallelism(t.Context(), "ball", 2)} {
		if fails(t, err, "did not answer within"); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%v is no timeout", err)
		}
	}
}

func TestWrongAnswers(t *testing.T) {
	var followed atomic.Bool
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { followed.Store(true) })
	says := func(text string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }
	}
	for want, handle := range map[string]http.HandlerFunc{
		"never followed":        http.RedirectHandler(elsewhere, http.StatusTemporaryRedirect).ServeHTTP,
		"not the API's":         says("<html>"),
		`without "parallelism"`: says("{}"),
		"to 1, not 2":           says(`{"parallelism": 1}`),
	} {
		c, err := client.New(client.Options{URL: serve(t, handle), Token: "s3cret"})
		must.OK(t, err)
		fails(t, c.SetParallelism(t.Context(), "ball", 2), want)
	}
	if followed.Load() {
		t.Error("a redirect was followed")
	}
}

func TestWrongTables(t *testing.T) {
	for table, want := range map[string]string{
		``:                         "names no operator",
		`[operator`:                "line 1",
		`operators.a.url = "x"`:    `did you mean "operator"`,
		`operator.a.uri = "x"`:     `did you mean "url"`,
		`operator.a.url = "gw:80"`: "operator.a: the URL must be like",

		`operator.a.url = "http://me:s3cret@127.0.0.1"`:                    "no user, password",
		`operator.a.url = "http://127.0.0.1/?token=s3cret"`:                "no user, password",
		`operator.a = { url = "http://127.0.0.1", token_env = "s3cret" }`:  "is not set",
		`operator.a = { url = "https://127.0.0.1", ca = "adapters.toml" }`: "holds no PEM certificate",
	} {
		_, err := load(t, 0, table)
		fails(t, err, want)
	}
}
