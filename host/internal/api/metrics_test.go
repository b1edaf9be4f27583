package api

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/brume-edge/brume/host/internal/base/measure"
	"github.com/brume-edge/brume/internal/must"
)

func TestLabelsAreEscapedAndGoFromTheOutermostIn(t *testing.T) {
	var all samples
	node := scope{samples: &all}.with("pipeline", "press").with("node", "edges")
	node.with("name", "a\"b\n\xff").counter("operator_events", "Events.", 3)
	node.latency("output", "Time", measure.Summary{AllCount: 2, AllSeconds: 0.5})
	answer, request := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/metrics", nil)
	promhttp.HandlerFor(all, promhttp.HandlerOpts{}).ServeHTTP(answer, request)
	must.Contain(t, answer.Body.String(),
		`brume_operator_events_total{pipeline="press",node="edges",name="a\"b\n?"} 3`+"\n",
		`brume_output_latency_seconds{pipeline="press",node="edges",quantile="0.99"} NaN`+"\n",
		`brume_output_latency_seconds_count{pipeline="press",node="edges"} 2`+"\n")
}
