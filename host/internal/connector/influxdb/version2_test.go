package influxdb

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
)

// version2 answers writes as "Troubleshoot issues writing data" in the manual of InfluxDB 2 says.
type version2 struct {
	mu        sync.Mutex
	lines     []string
	overQuota bool
}

func (v *version2) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	v.mu.Lock()
	defer v.mu.Unlock()
	fail := func(status int, code, message string) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"code":%q,"message":%q}`, code, message)
	}
	var body []byte
	unpacked, err := gzip.NewReader(r.Body)
	if err == nil {
		body, err = io.ReadAll(unpacked)
	}
	switch query := r.URL.Query(); {
	case r.Method != http.MethodPost || r.URL.Path != "/influx/api/v2/write" || query.Get("precision") != "ns":
		fail(http.StatusNotFound, "not found", "path not found")
	case r.Header.Get("Authorization") != "Token s3cret":
		fail(http.StatusUnauthorized, "unauthorized", "unauthorized access")
	case query.Get("org") != "a & b" || query.Get("bucket") != "plant":
		fail(http.StatusNotFound, "not found", "bucket not found")
	case err != nil || r.Header.Get("Content-Encoding") != "gzip":
		fail(http.StatusBadRequest, "invalid", "unable to read data")
	case v.overQuota:
		v.overQuota = false
		w.Header().Set("Retry-After", "30")
		fail(http.StatusTooManyRequests, "too many requests", "exceeded rate limit")
	case len(body) > 60:
		fail(http.StatusRequestEntityTooLarge, "request too large", "points batch is too large")
	default:
		for line := range strings.Lines(string(body)) {
			if !strings.Contains(line, `"`) && !slices.Contains(v.lines, line) {
				v.lines = append(v.lines, line)
			}
		}
		if strings.Contains(string(body), `"`) {
			fail(http.StatusUnprocessableEntity, "unprocessable entity", "partial write: field type conflict")
		} else {
			w.WriteHeader(http.StatusNoContent)
		}
	}
}

func TestVersion2(t *testing.T) {
	s, mock := newSite(t, nil), &version2{overQuota: true}
	server := httptest.NewServer(mock)
	defer server.Close()
	s.Env.Fields = []string{"v"}
	for i, v := range []string{"21", `"off"`, "21.5", "-3"} {
		s.add(int64(i), "m1", `{"kind":"temp","line":"l 1","v":`+v+`}`)
	}
	options := "url: " + server.URL + "/influx/, org: a & b, measurement: '{kind}', tags: [line, key], "
	must.Fail(t, s.try(options+"bucket: plant, token: wrong"), "unauthorized access")
	must.Fail(t, s.try(options+"bucket: plnat, token: s3cret"), "bucket not found")
	must.Equal(t, stream.Delay(s.try(options+"bucket: plant, token: s3cret")), 30*time.Second)
	must.OK(t, s.try(options+"bucket: plant, token: s3cret"))
	server.Close()
	const series = `temp,key=m1,line=l\ 1 `
	s.Expect(mock.lines, series+"v=21 0\n", series+"v=21.5 2\n", series+"v=-3 3\n")
	s.refused("422 Unprocessable Entity: {\"code\":\"unprocessable entity\",\"message\":\"partial write")
}
