package api

import (
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/brume-edge/brume/host/internal/base/measure"
)

// samples holds the metrics of one scrape. It is a prometheus.Collector, and its own prometheus.Gatherer.
type samples []prometheus.Metric

func (samples) Describe(chan<- *prometheus.Desc) {}

func (all samples) Collect(to chan<- prometheus.Metric) {
	for _, m := range all {
		to <- m
	}
}

// innerToOuter lists the labels that come before any other, as in {pipeline="press",node="edges",name="late"}.
var innerToOuter = []string{"node", "pipeline", "member"}

// Gather puts the outermost label first, which scripts that search the text rely on. A registry sorts them by name.
func (all samples) Gather() ([]*dto.MetricFamily, error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(all)
	families, err := registry.Gather()
	for _, family := range families {
		for _, m := range family.Metric {
			slices.SortStableFunc(m.Label, func(a, b *dto.LabelPair) int {
				return slices.Index(innerToOuter, b.GetName()) - slices.Index(innerToOuter, a.GetName())
			})
		}
	}
	return families, err
}

// A scope adds samples that share some labels.
type scope struct {
	samples *samples
	labels  prometheus.Labels
}

func (s scope) with(label, value string) scope {
	labels := prometheus.Labels{label: strings.ToValidUTF8(value, "?")}
	maps.Copy(labels, s.labels)
	return scope{s.samples, labels}
}

func (s scope) desc(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("brume_"+name, help, nil, s.labels)
}

func (s scope) add(m prometheus.Metric) { *s.samples = append(*s.samples, m) }

func (s scope) gauge(name, help string, value float64) {
	s.add(prometheus.MustNewConstMetric(s.desc(name, help), prometheus.GaugeValue, value))
}

func (s scope) counter(name, help string, value int64) {
	s.add(prometheus.MustNewConstMetric(s.desc(name+"_total", help), prometheus.CounterValue, float64(value)))
}

// latency adds a summary whose quantiles 0 and 1 are the minimum and the maximum.
func (s scope) latency(of, help string, l measure.Summary) {
	quantiles := map[float64]float64{}
	for q, value := range map[float64]time.Duration{0: l.Min, 0.5: l.P50, 0.9: l.P90, 0.99: l.P99, 1: l.Max} {
		if quantiles[q] = value.Seconds(); l.Count == 0 {
			quantiles[q] = math.NaN()
		}
	}
	desc := s.desc(of+"_latency_seconds", help+"; quantiles are over the last minute or so.")
	s.add(prometheus.MustNewConstSummary(desc, uint64(l.AllCount), l.AllSeconds, quantiles))
}
