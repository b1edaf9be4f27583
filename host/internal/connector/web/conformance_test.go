package web

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/connector/connectortest"
	"github.com/brume-edge/brume/internal/rig"
)

func TestHTTPOutputConforms(t *testing.T) {
	for _, body := range []string{lines, single} {
		t.Run(body, func(t *testing.T) {
			connectortest.TestOutput(t, Output(), func(s *connectortest.Sink) {
				service := newService(s.Harness, func(w http.ResponseWriter, r received) {
					if strings.Contains(r.body, "bad") {
						w.WriteHeader(http.StatusBadRequest)
					}
				})
				s.Link, s.Unfit = rig.StartProxy(s, service.Listener.Addr().String()), `"bad"`
				s.Options = fmt.Sprintf("{url: 'http://%s', body: %s}", s.Link.Addr, body)
				s.Received = func() []string { return strings.Fields(strings.Join(service.bodies(), "\n")) }
			})
		})
	}
}
