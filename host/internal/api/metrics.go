package api

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/host/internal/base/measure"
)

// metrics is open to all, so it has names and numbers but no keys, records or error messages.
func (s *Server) metrics(w http.ResponseWriter, r *http.Request) error {
	refresh(r.Context(), s.monitors()...)
	all := scope{families: map[string]*strings.Builder{}}
	for _, m := range s.monitors() {
		all.with("pipeline", m.Spec.Name).pipeline(m.report())
	}
	if s.mesh != nil {
		all.mesh(s.mesh.Describe())
	}
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	for _, name := range slices.Sorted(maps.Keys(all.families)) {
		fmt.Fprint(w, all.families[name])
	}
	writeProcessGauges(w)
	return nil
}

func (s scope) pipeline(p report) {
	s.gauge("pipeline_running", "1 unless the pipeline has stopped.", flag(p.State != "stopped"))
	s.gauge("pipeline_paused", "1 while the pipeline is paused.", flag(p.State == "paused"))
	s.gauge("pipeline_uptime_seconds", "Time since the start or the last reload.", seconds(p.UptimeNS))
	s.counter("pipeline_set_aside", "Failed records that no errors port took.", p.SetAside)
	s.counter("pipeline_dead_letters_dropped",
		"Dead letters dropped to stay within max_dead_letters.", p.status.DroppedLetters)
	s.gauge("pipeline_dead_letters_bytes", "Size of the dead letters.", float64(p.status.LetterBytes))
	s.gauge("pipeline_max_dead_letters_bytes", "Size that the dead letters may reach.",
		float64(p.status.MaxLetterBytes))
	s.counter("pipeline_commits", "Writes to the store.", p.status.Commits)
	s.latency("pipeline", "Time from a read to a delivery", p.latencies.Pipeline)

	for _, in := range p.Inputs {
		s := s.with("node", in.Name)
		s.gauge("input_connected", "1 while the input is connected.", flag(in.Connected))
		s.counter("input_records", "Records read.", in.In.Total)
		s.counter("input_errors", "Records that could not be decoded.", in.Errors.Total)
		s.counter("input_repeats", "Records that dedupe dropped.", in.Repeats)
		if in.Lag != nil {
			s.gauge("input_lag_messages", "Messages that wait at the source.", float64(*in.Lag))
		}
		s.watermark(in.Watermark)
	}
	for i, o := range p.Operators {
		s := s.with("node", o.Name)
		s.operator(o)
		s.counter("operator_traps", "Crashes of the actor.", p.status.Actors[i].Traps)
		s.counter("operator_cut", "Results cut short or missed at a limit of the actor.", p.status.Actors[i].Cut)
		s.gauge("bottleneck", "1 if this node limits its pipeline.", flag(p.Bottleneck == o.Name))
		l, help := p.latencies.Actors[i], "Time that a record spends in a stretch of the operator"
		s.with("stretch", "splitter").latency("operator", help, l.Splitter)
		s.with("stretch", "instance").latency("operator", help, l.Instance)
		s.with("stretch", "merger").latency("operator", help, l.Merger)
		s.with("stretch", "whole").latency("operator", help, l.Operator)
	}
	for i, out := range p.Outputs {
		s := s.with("node", out.Name)
		s.gauge("output_connected", "1 while the output is connected.", flag(out.Connected))
		s.counter("output_records", "Records delivered.", out.Out.Total)
		s.counter("output_dropped", "Records dropped to stay within max_backlog.", out.Dropped)
		s.counter("output_lost", "Records that the receiver confirmed and then lost.", out.Lost)
		s.gauge("output_backlog_records", "Records that wait to be delivered.", float64(out.BacklogRecords))
		s.gauge("output_backlog_bytes", "Size of the backlog.", float64(out.BacklogBytes))
		s.gauge("output_max_backlog_bytes", "Size that the backlog may reach.", float64(out.MaxBacklog))
		s.gauge("bottleneck", "1 if this node limits its pipeline.", flag(p.Bottleneck == out.Name))
		s.latency("output", "Time from a read to its delivery by this output", p.latencies.Outputs[i])
	}
}

func (s scope) operator(o client.Operator) {
	s.counter("operator_records_in", "Records received.", o.In.Total)
	s.counter("operator_records_out", "Records sent.", o.Out.Total)
	s.counter("operator_errors", "Records that failed.", o.Errors.Total)
	s.counter("operator_late", "Records sent to the port late.", o.Late.Total)
	s.gauge("operator_parallelism", "Instances.", float64(o.Parallelism))
	s.gauge("operator_busy_ratio", "Share of the last few seconds that the instances have spent working.", o.Busy)
	s.gauge("operator_state_keys", "Keys that have committed state.", float64(o.StateKeys))
	s.gauge("operator_state_bytes", "Size of the committed state.", float64(o.StateBytes))
	s.watermark(o.Watermark)
	for _, name := range slices.Sorted(maps.Keys(o.Counters)) {
		s.with("name", name).counter("operator_events", "What the actor counts itself.", o.Counters[name])
	}
}

func (s scope) watermark(w *client.Watermark) {
	if w != nil {
		s.gauge("watermark_lag_seconds", "How far event time is behind the host's clock.", seconds(w.LagNS))
	}
}

func seconds(ns int64) float64 { return time.Duration(ns).Seconds() }

func flag(set bool) float64 {
	if set {
		return 1
	}
	return 0
}

// A scope writes samples with its labels in Prometheus's text format, which keeps a family's lines together.
type scope struct {
	families map[string]*strings.Builder
	labels   string
}

var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func (s scope) with(label, value string) scope {
	s.labels += "," + label + `="` + labelEscapes.Replace(strings.ToValidUTF8(value, "?")) + `"`
	return s
}

func (s scope) sample(kind, name, suffix, help, value string) {
	name = "brume_" + name
	if s.families[name] == nil {
		s.families[name] = new(strings.Builder)
		fmt.Fprintf(s.families[name], "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind)
	}
	fmt.Fprintf(s.families[name], "%s%s{%s} %s\n", name, suffix, s.labels[1:], value)
}

func number(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }

func (s scope) gauge(name, help string, value float64) {
	s.sample("gauge", name, "", help, number(value))
}

func (s scope) counter(name, help string, value int64) {
	s.sample("counter", name+"_total", "", help, strconv.FormatInt(value, 10))
}

// latency writes a summary whose quantiles 0 and 1 are the minimum and the maximum.
func (s scope) latency(of, help string, l measure.Summary) {
	name, help := of+"_latency_seconds", help+"; quantiles are over the last minute or so."
	for _, q := range []struct {
		quantile string
		value    time.Duration
	}{{"0", l.Min}, {"0.5", l.P50}, {"0.9", l.P90}, {"0.99", l.P99}, {"1", l.Max}} {
		value := "NaN"
		if l.Count > 0 {
			value = number(q.value.Seconds())
		}
		s.with("quantile", q.quantile).sample("summary", name, "", help, value)
	}
	s.sample("summary", name, "_sum", help, number(l.AllSeconds))
	s.sample("summary", name, "_count", help, strconv.FormatInt(l.AllCount, 10))
}
