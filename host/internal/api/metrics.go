package api

import (
	"maps"
	"net/http"
	"runtime/metrics"
	"slices"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/host/internal/state/outbox"
)

// metrics is open to all, so it has names and numbers but no keys, records or error messages.
func (s *Server) metrics(w http.ResponseWriter, r *http.Request) error {
	refresh(r.Context(), s.monitors()...)
	var all samples
	root := scope{samples: &all}
	for _, m := range s.monitors() {
		root.with("pipeline", m.Spec.Name).pipeline(m.report())
	}
	if s.mesh != nil {
		root.mesh(s.mesh.Describe())
	}
	if s.follower != nil {
		root.release(s.follower.Status())
	}
	root.process()
	root.wear(s.began)
	// One sample that the library rejects must not take the others with it.
	options := promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError, DisableCompression: true}
	promhttp.HandlerFor(all, options).ServeHTTP(w, r)
	return nil
}

// process reports what belongs to no pipeline. These gauges show a leak long before the machine does.
func (s scope) process() {
	read := []metrics.Sample{{Name: "/sched/goroutines:goroutines"}, {Name: "/gc/heap/live:bytes"}}
	metrics.Read(read)
	s.gauge("process_goroutines", "Goroutines that exist now.", float64(read[0].Value.Uint64()))
	s.gauge("process_live_heap_bytes", "What the last collection found in use, which leaves out modules' memory.",
		float64(read[1].Value.Uint64()))
}

// written is how many bytes the process had sent to a disk at some time.
type written struct {
	at    time.Time
	bytes int64
}

func writtenNow() written {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)     // It fails only for other arguments.
	return written{time.Now(), 512 * int64(usage.Oublock)} //nolint:unconvert // on 32 bits
}

func (s scope) wear(began written) {
	now := writtenNow()
	s.counter("process_disk_written_bytes", "Bytes sent to disks, as the kernel counts them.", now.bytes)
	// Over less than a minute, what a start writes would look like a rate.
	days := max(now.at.Sub(began.at), time.Minute).Hours() / 24
	s.gauge("process_disk_written_bytes_per_day", "The same as a rate, on average since the API started.",
		float64(now.bytes-began.bytes)/days)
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
	s.gauge("pipeline_commit_failing", "1 while the store cannot be written.", flag(p.status.CommitError != ""))
	s.latency("pipeline", "Time from a read to a delivery", p.latencies.Pipeline)
	s.deadLetters(p)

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
		for name, n := range in.Counters {
			s.with("name", name).counter("input_events", "What the input counts itself.", n)
		}
		if in.Tags != nil {
			for quality, n := range in.Tags.Counts {
				s.with("quality", quality).gauge("input_tags", "A machine's tags, by their latest quality.", float64(n))
			}
		}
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

// deadLetters gives every node a series from the start, so that its first letter shows as an increase.
func (s scope) deadLetters(p report) {
	counts := map[string]outbox.Count{}
	for _, in := range p.Inputs {
		counts[in.Name] = outbox.Count{}
	}
	for _, o := range p.Operators {
		counts[o.Name] = outbox.Count{}
	}
	for _, out := range p.Outputs {
		counts[out.Name] = outbox.Count{}
	}
	maps.Copy(counts, p.status.Letters)
	for node, count := range counts {
		s := s.with("node", node)
		s.gauge("dead_letters", "Dead letters in the store, with the late records.", float64(count.Records))
		s.gauge("late_records", "Late records among the dead letters in the store.", float64(count.Late))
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

func (s scope) mesh(m client.Mesh) {
	s = s.with("member", m.Node)
	s.gauge("mesh_deciding", "1 while this node follows or leads a majority of the mesh.", flag(m.Waiting == ""))
	s.gauge("mesh_leader", "1 while this node leads the decisions on members and owners.", flag(m.Leader == m.Node))
	for _, p := range m.Peers {
		s := s.with("peer", p.Name)
		s.gauge("mesh_peer_reachable", "1 while the peer answers pings.", flag(p.Reachable))
		s.counter("mesh_peer_sent_bytes", "Bytes sent to the peer, without snapshots.", p.SentBytes)
		s.counter("mesh_peer_dropped_frames", "Frames not sent because the peer was away or too slow.", p.DroppedFrames)
		if p.Reachable {
			s.gauge("mesh_peer_round_trip_seconds", "Smoothed time for a ping.", seconds(p.RoundTripNS))
		}
	}
	for _, p := range m.Pipelines {
		s := s.with("pipeline", p.Name)
		s.gauge("mesh_pipeline_term", "How often the pipeline has been claimed.", float64(p.Term))
		s.with("activity", p.Activity).
			gauge("mesh_pipeline_activity", "1 for what this node is doing about the pipeline.", 1)
		for _, r := range p.Replicas {
			s := s.with("replica", r.Name)
			s.gauge("mesh_replica_owner", "1 if this copy is the owner's.", flag(r.Name == p.Owner))
			s.gauge("mesh_replica_whole", "1 if the copy counts towards ack_replicas.", flag(r.Whole))
			if r.Lag != nil {
				s.gauge("mesh_replica_lag_commits", "Commits that the copy lacks of the newest.", float64(*r.Lag))
			}
		}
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
