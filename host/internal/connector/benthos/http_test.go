package benthos

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
)

// echoStatus starts a server that answers a POST with the status in its body, and a GET with 200.
func echoStatus(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if status, err := strconv.Atoi(string(body)); err == nil {
			w.Header().Set("Location", "/moved")
			w.WriteHeader(status)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestAStatusInDropOnMakesADeadLetter(t *testing.T) {
	f := setUp(t, `[output.up]
http_client = { url = "${URL}?token=${TOKEN}", retries = 0, drop_on = [400, 413] }`,
		"URL="+echoStatus(t), "TOKEN=sesame")
	out, records := f.open(), outgoings("200", "413", "200", "404")

	progress, err := out.Write(f.ctx, records)
	must.Equal(t, progress.Through, 1)
	if refusal, ok := errors.AsType[*stream.Refusal](err); !ok || refusal.Seq != 2 ||
		!strings.Contains(err.Error(), "413") || strings.Contains(err.Error(), "sesame") {
		t.Fatalf("expected the second record to be refused, with the status and no secret, got %v", err)
	}
	progress, err = out.Write(f.ctx, records[2:])
	must.Equal(t, progress.Through, 3)
	if _, refused := errors.AsType[*stream.Refusal](err); err == nil || refused {
		t.Errorf("expected the last record to be held, got %v", err)
	}
}

func TestDropOnWinsOverBackoffAndRedirects(t *testing.T) {
	f := setUp(t, `[output.up]
http_client = { url = "${URL}", drop_on = [301, 429], successful_on = [404] }`, "URL="+echoStatus(t))
	out := f.open()
	for status, want := range map[string]bool{"301": true, "429": true, "404": false, "204": false} {
		_, err := out.Write(f.ctx, outgoings(status))
		if _, refused := errors.AsType[*stream.Refusal](err); refused != want || !want && err != nil {
			t.Errorf("%s: got %v", status, err)
		}
	}
}

func TestAResponseThatHidesItsStatusHoldsARecord(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "multipart/mixed; boundary=b")
		w.WriteHeader(http.StatusBadRequest)
		_, _ = io.WriteString(w, "--b--\r\n")
	}))
	defer server.Close()
	f := setUp(t, "[output.up]\nhttp_client = { url = '${URL}', drop_on = [400] }", "URL="+server.URL)
	if progress, err := f.open().Write(f.ctx, outgoings("1")); err == nil || progress.Through != 0 {
		t.Errorf("got %v and %v", progress, err)
	}
}

func TestARedirectHoldsARecord(t *testing.T) {
	f := setUp(t, `[output.up]
http_client = { url = "${URL}", retries = 0 }`, "URL="+echoStatus(t))
	progress, err := f.open().Write(f.ctx, outgoings("200", "301"))
	if must.Equal(t, progress.Through, 1); err == nil || !strings.Contains(err.Error(), "301") {
		t.Errorf("got %v", err)
	}
}
