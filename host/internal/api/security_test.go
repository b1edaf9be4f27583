package api

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

var fillPath = strings.NewReplacer("{pipeline}", "plant", "{operator}", "counts", "{node}", "counts", "{key...}", "a")

func TestEveryGuardedRouteNeedsTheToken(t *testing.T) {
	h := startHost(t)
	var open []string
	for _, rt := range append(new(Server).routes(), route{method: "GET", path: "/v1/nothing"}) {
		request := rt.method + " " + fillPath.Replace(rt.path)
		if !rt.needsToken() {
			open = append(open, rt.path)
			continue
		}
		for _, wrong := range []string{
			"", "Bearer", "Bearer wrong", "Bearer " + testToken + "x", "Bearer " + testToken[1:],
			"Basic " + testToken, testToken,
		} {
			h.expect(401, "token", request, nil, "Authorization", wrong)
		}
		h.expect(401, "token", request+"?token="+testToken+"&access_token="+testToken,
			nil, "Authorization", "", "Cookie", "token="+testToken)
		if rt.method != "GET" {
			h.expect(403, "another site", request, nil, "Sec-Fetch-Site", "cross-site")
			h.expect(403, "another site", request, nil, "Origin", "https://elsewhere.example")
		}
	}
	if got := strings.Join(open, " "); got != "/healthz /readyz /metrics" {
		t.Errorf("the open routes are %s", got)
	}
	h.expect(200, `"state":"running"`, "GET /v1/pipelines/plant", nil)
	h.expect(200, `"state":"paused"`, "POST /v1/pipelines/plant/pause",
		nil, "Origin", h.url, "Sec-Fetch-Site", "same-origin")
	h.expect(200, `brume_pipeline_paused{pipeline="plant"} 1`, "GET /metrics", nil, "Authorization", "")
}

func TestHeaders(t *testing.T) {
	h := startHost(t)
	for _, request := range []string{
		"GET /", "GET /metrics", "GET /v1/pipelines", "OPTIONS /v1/pipelines/plant/pause",
	} {
		answer := h.open(request, nil, "Origin", "https://elsewhere.example")
		answer.Body.Close()
		if got := answer.Header; !strings.Contains(got.Get("Content-Security-Policy"), "script-src 'self';") ||
			got.Get("X-Content-Type-Options") != "nosniff" || got.Get("Access-Control-Allow-Origin") != "" {
			t.Errorf("%s: %v", request, got)
		}
	}
	answer := h.open("GET /healthz", nil, "X-Padding", strings.Repeat("x", 2*maxHeaders))
	if answer.Body.Close(); answer.StatusCode != http.StatusRequestHeaderFieldsTooLarge {
		t.Errorf("long headers got %s", answer.Status)
	}
}

func TestAClientThatStallsIsCutOff(t *testing.T) {
	conn, err := net.Dial("tcp", strings.TrimPrefix(startHost(t).url, "http://"))
	must.OK(t, err)
	defer conn.Close()
	must.OK(t, conn.SetDeadline(time.Now().Add(rig.Patience)))
	_, err = io.WriteString(conn, "GET /healthz HTTP/1.1\r\n")
	must.OK(t, err)
	_, err = io.ReadAll(conn)
	must.OK(t, err)
}

// check binds nothing, so it can be given addresses that are not loopback.
func TestTLSIsRequiredOffLoopback(t *testing.T) {
	certs := rig.TempCerts(t)
	for o, want := range map[Options]string{
		{Listen: "127.0.0.1:80"}:              "",
		{Listen: "[::1]:80"}:                  "",
		{Listen: ":80"}:                       "needs --tls-cert",
		{Listen: "0.0.0.0:80"}:                "needs --tls-cert",
		{Listen: "[::]:80"}:                   "needs --tls-cert",
		{Listen: "192.0.2.1:80"}:              "needs --tls-cert",
		{Listen: ":80", AllowPlainHTTP: true}: "",
		{Listen: "8080"}:                      "write it as",
		{Listen: ":80", TLSKey: "key.pem"}:    "go together",

		{Listen: ":80", TLSCert: certs.ServerCertFile, TLSKey: certs.ServerKeyFile}: "",
		{Listen: ":80", TLSCert: certs.ServerCertFile, TLSKey: certs.ClientKeyFile}: "does not match",
	} {
		_, _, err := o.check()
		if want == "" && err != nil || want != "" &&
			(!errors.As(err, new(OptionError)) || !strings.Contains(err.Error(), want)) {
			t.Errorf("%+v: got %v, want %q", o, err, want)
		}
	}
}

func TestAGeneratedTokenIsPrivateAndLasts(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "api.token")
	first, err := readOrMakeToken(path)
	must.OK(t, err)
	again, err := readOrMakeToken(path)
	must.OK(t, err)
	must.OK(t, os.Truncate(path, 0))
	renewed, err := readOrMakeToken(path)
	must.OK(t, err)
	if len(first) < 26 || again != first || len(renewed) < 26 || renewed == first {
		t.Errorf("got %q, %q, and from an empty file %q", first, again, renewed)
	}
	info, err := os.Stat(path)
	must.OK(t, err)
	if files, _ := os.ReadDir(filepath.Dir(path)); info.Mode().Perm() != 0o600 || len(files) != 1 {
		t.Errorf("mode %v, files %v", info.Mode(), files)
	}
}

func TestIdleConnectionsKeepNobodyOut(t *testing.T) {
	h := startHost(t)
	kept := 0
	for range maxConnections {
		conn, err := net.Dial("tcp", strings.TrimPrefix(h.url, "http://"))
		must.OK(t, err)
		defer conn.Close()
		_, err = io.WriteString(conn, "GET /healthz HTTP/1.1\r\nHost: here\r\n\r\n")
		must.OK(t, err)
		answer, err := http.ReadResponse(bufio.NewReader(conn), nil)
		must.OK(t, err)
		if answer.Body.Close(); !answer.Close {
			kept++
		}
	}
	if kept == 0 || kept > maxConnections/2 {
		t.Errorf("the host keeps %d of %d connections open", kept, maxConnections)
	}
}
