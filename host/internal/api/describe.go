package api

import (
	"slices"
	"time"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/host/internal/base/measure"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/runtime/engine"
	"github.com/brume-edge/brume/host/internal/runtime/runner"
)

const (
	// The operator with the most load limits its pipeline when all of them together have this much.
	limitingLoad = 0.6
	// An output does when its backlog has this share of max_backlog, or grows and would take limitingWait to send.
	limitingFull = 0.9
	limitingWait = 2 * time.Second
)

// A report is a pipeline as the API shows it, with what only the metrics need.
type report struct {
	client.Pipeline
	status    runner.Status
	latencies runner.Latencies
}

func (m *monitor) report() report {
	v := m.latest()
	spec, latencies, sizes, alarms := v.live.Spec, v.live.Latencies(), *m.sizes.Load(), *m.alarms.Load()
	p := client.Pipeline{
		Name: spec.Name, State: "running", UptimeNS: int64(v.now.Elapsed), Latency: latency(latencies.Pipeline),
		SetAside: v.now.DeadLetters, Lost: v.live.Earlier.Plus(v.now).Lost, DeadLetters: map[string]int64{},
		Inputs: []client.Input{}, Operators: []client.Operator{}, Outputs: []client.Output{},
	}
	for i := range spec.Inputs {
		p.Inputs = append(p.Inputs, v.input(i))
	}
	for i, actor := range spec.Actors {
		p.Operators = append(p.Operators, v.operator(i, latencies.Actors[i], sizes[actor.Name]))
		p.Operators[i].Alarms = alarms[actor.Name]
	}
	for i := range spec.Outputs {
		p.Outputs = append(p.Outputs, v.output(i, latencies.Outputs[i]))
	}
	for node, count := range v.now.Letters {
		if count.Records > 0 {
			p.DeadLetters[node] = count.Records
		}
	}
	for _, partition := range v.live.Partitions() {
		p.Partitions = append(p.Partitions, client.Partition(partition))
	}
	if m.follower != nil {
		p.Release = new(m.follower.Status())
	}
	switch {
	case v.live.Err() != nil:
		p.State, p.Outcome = "stopped", "failed"
	case v.live.Ended() && allFinished(p.Inputs) && !slices.ContainsFunc(p.Outputs, hasBacklog):
		p.State, p.Outcome = "stopped", "finished"
	case v.live.Ended():
		p.State = "stopped"
	case m.paused(v):
		p.State = "paused"
	default:
		p.Pausing, p.Bottleneck = m.pausing.Load() > 0, bottleneck(p, v.then)
	}
	p.Problems = v.problems(&p)
	return report{p, v.now, latencies}
}

func hasBacklog(out client.Output) bool { return out.BacklogRecords > 0 }

// bottleneck prefers an output that is full, since that holds up everything before it.
func bottleneck(p client.Pipeline, then runner.Status) (name string) {
	for i, out := range p.Outputs {
		if out.MaxBacklog > 0 && float64(out.BacklogBytes) >= limitingFull*float64(out.MaxBacklog) {
			return out.Name
		}
		// The results of a large batch appear all at once, so only records that have waited since then count.
		before := then.Outputs[i]
		handled := out.Out.Total + out.Errors.Total - before.Sent - before.Refused
		if before.Records > handled && out.BacklogRecords > before.Records &&
			float64(out.BacklogRecords) > out.Out.Rate*limitingWait.Seconds() {
			name = out.Name
		}
	}
	// Operators take turns, so an operator with one busy instance among idle ones holds up the others all the same.
	var all, most float64
	var busiest string
	for _, o := range p.Operators {
		if all += o.Load; o.Load > most {
			busiest, most = o.Name, o.Load
		}
	}
	if name == "" && all >= limitingLoad {
		return busiest
	}
	return name
}

// perRecord is an actor's time for each recent record, or else for each since the start.
func perRecord(now, then engine.NodeStats) time.Duration {
	if records := now.In - then.In; records > 0 {
		return (now.Busy - then.Busy) / time.Duration(records)
	}
	return now.Busy / time.Duration(max(now.In, 1))
}

func (v *view) perSecond(amount float64) float64 {
	if span := v.now.Elapsed - v.then.Elapsed; span > 0 && !v.ended {
		return amount / span.Seconds()
	}
	return 0
}

func (v *view) flow(now, then int64) client.Flow {
	return client.Flow{Total: now, Rate: v.perSecond(float64(now - then))}
}

func (v *view) watermark(t int64) *client.Watermark {
	if t == record.NoTime {
		return nil
	}
	at := time.Unix(0, t).UTC()
	return &client.Watermark{Time: at, LagNS: int64(time.Since(at))}
}

func (v *view) input(i int) client.Input {
	spec, now, then := v.live.Spec.Inputs[i], v.now.Inputs[i], v.then.Inputs[i]
	in := client.Input{
		Name: spec.Name, Component: spec.Component.Name, Connected: now.Connected, Trouble: now.LastError,
		In: v.flow(now.In, then.In), Errors: v.flow(now.Errors, then.Errors), Repeats: now.Repeats,
		Watermark: v.watermark(now.Watermark), Counters: now.Events, Tags: describeTags(now.Tags),
		Finished: now.Finished, IdleNS: int64(v.recent[spec.Name].idle),
	}
	if now.HasLag {
		in.Lag = &now.Lag
	}
	return in
}

func (v *view) operator(i int, l engine.Latency, size stateSize) client.Operator {
	spec, info, now, then := v.live.Spec.Actors[i], v.live.Actor(i), v.now.Actors[i], v.then.Actors[i]
	o := client.Operator{
		Name: spec.Name, From: portNames(spec.From), Kind: "linked", Actor: info.Name,
		Ports:  append([]string{}, info.Ports...),
		SHA256: info.SHA256, Swapped: info.Swapped, Candidate: info.Candidate,
		Parallelism: now.Parallelism, Auto: spec.Auto && !info.Rescaled, Pinned: spec.Auto && info.Rescaled,
		Load:        min(1, max(0, v.perSecond((now.Occupied-then.Occupied).Seconds()))),
		PerRecordNS: int64(perRecord(now, then)), Cut: now.Cut,
		Busy: min(1, v.perSecond((now.Busy-then.Busy).Seconds())/float64(max(1, now.Parallelism))),
		In:   v.flow(now.In, then.In), Out: v.flow(now.Out, then.Out), Errors: v.flow(now.Errors, then.Errors),
		Late:     v.flow(now.Late, then.Late),
		Counters: map[string]int64{}, StateKeys: size.keys, StateBytes: size.bytes,
		Watermark: v.watermark(now.Watermark),
		Latency:   latency(l.Operator),
		Stretches: client.Stretches{
			Splitter: latency(l.Splitter), Instance: latency(l.Instance), Merger: latency(l.Merger),
		},
	}
	if v.taken.IsZero() {
		o.Parallelism = spec.Parallelism
	}
	switch {
	case spec.Script != "" && info.Name == "script":
		o.Kind = "script"
	case info.SHA256 != "":
		o.Kind = "module"
	case spec.Mapping != "":
		o.Kind = "mapping"
	case spec.Use == "":
		o.Kind = "processors"
	}
	for j, name := range now.CounterNames {
		o.Counters[name] = now.Counters[j]
	}
	return o
}

func (v *view) output(i int, l measure.Summary) client.Output {
	spec, now, then := v.live.Spec.Outputs[i], v.now.Outputs[i], v.then.Outputs[i]
	return client.Output{
		Name: spec.Name, Component: spec.Component.Name, From: portNames(spec.From),
		Connected: now.Connected, Trouble: now.LastError,
		Out: v.flow(now.Sent, then.Sent), Errors: v.flow(now.Refused, then.Refused),
		BacklogRecords: now.Records, BacklogBytes: now.Bytes,
		MaxBacklog: now.MaxBacklog,
		Dropped:    now.Dropped, Lost: now.Lost, Latency: latency(l),
	}
}

func portNames(ports []pipeline.Port) []string {
	names := make([]string, len(ports))
	for i, port := range ports {
		names[i] = port.String()
	}
	return names
}

func latency(s measure.Summary) client.Latency {
	return client.Latency{
		Count: s.Count, Min: int64(s.Min), Avg: int64(s.Mean), Max: int64(s.Max), P50: int64(s.P50),
		P90: int64(s.P90), P99: int64(s.P99),
	}
}
