package runner

import (
	"cmp"
	"maps"
	"slices"

	"github.com/brume-edge/brume/host/internal/base/measure"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/runtime/engine"
	"github.com/brume-edge/brume/host/internal/state/outbox"
)

// The functions in this file add up the runners that share a pipeline.

// Blank is the Status of a pipeline that has done nothing.
func Blank(p *pipeline.Pipeline) (s Status) {
	for _, in := range p.Inputs {
		s.Inputs = append(s.Inputs, InputStatus{NodeStats: engine.NodeStats{Name: in.Name, Watermark: record.NoTime}})
	}
	for _, a := range p.Actors {
		s.Actors = append(s.Actors, engine.NodeStats{Name: a.Name, Watermark: record.NoTime})
	}
	for _, out := range p.Outputs {
		s.Outputs = append(s.Outputs, OutputStatus{Name: out.Name})
	}
	return s
}

// Plus returns the sum for the nodes of s. other has the same nodes, and may have more after them.
func (s Status) Plus(other Status) Status {
	s.Inputs, s.Actors, s.Outputs = slices.Clone(s.Inputs), slices.Clone(s.Actors), slices.Clone(s.Outputs)
	for i := range s.Inputs {
		a, b := &s.Inputs[i], other.Inputs[i]
		a.NodeStats, a.LastError = plus(a.NodeStats, b.NodeStats), cmp.Or(a.LastError, b.LastError)
		a.Lag, a.HasLag, a.Behind = a.Lag+b.Lag, a.HasLag || b.HasLag, slices.Concat(a.Behind, b.Behind)
		a.Events, a.Tags = plusEvents(a.Events, b.Events), cmp.Or(a.Tags, b.Tags)
	}
	for i := range s.Actors {
		s.Actors[i] = plus(s.Actors[i], other.Actors[i])
	}
	for i := range s.Outputs {
		a, b := &s.Outputs[i], other.Outputs[i]
		a.Refused += b.Refused
		a.Sent, a.MaxBacklog, a.LastError = a.Sent+b.Sent, a.MaxBacklog+b.MaxBacklog, cmp.Or(a.LastError, b.LastError)
		a.Backlog = outbox.Backlog{
			Records: a.Records + b.Records, Bytes: a.Bytes + b.Bytes, Dropped: a.Dropped + b.Dropped,
			Lost: a.Lost + b.Lost,
		}
	}
	s.DeadLetters, s.DroppedLetters = s.DeadLetters+other.DeadLetters, s.DroppedLetters+other.DroppedLetters
	s.CommitError = cmp.Or(s.CommitError, other.CommitError)
	s.Commits, s.Replayed = s.Commits+other.Commits, s.Replayed+other.Replayed
	s.LetterBytes, s.MaxLetterBytes = s.LetterBytes+other.LetterBytes, s.MaxLetterBytes+other.MaxLetterBytes
	letters := map[string]outbox.Count{}
	maps.Copy(letters, s.Letters)
	for node, count := range other.Letters {
		letters[node] = letters[node].Plus(count)
	}
	s.Letters = letters
	return s
}

func plusEvents(a, b map[string]int64) map[string]int64 {
	if len(a) == 0 {
		return b
	}
	sum := maps.Clone(a)
	for name, n := range b {
		sum[name] += n
	}
	return sum
}

func plus(a, b engine.NodeStats) engine.NodeStats {
	a.In, a.Out, a.Errors, a.Late = a.In+b.In, a.Out+b.Out, a.Errors+b.Errors, a.Late+b.Late
	a.Repeats, a.Traps, a.Expired, a.Cut = a.Repeats+b.Repeats, a.Traps+b.Traps, a.Expired+b.Expired, a.Cut+b.Cut
	a.Parallelism, a.Waiting = a.Parallelism+b.Parallelism, a.Waiting || b.Waiting
	// Runners work side by side, so it is the one that the actor occupies most that falls behind.
	a.Busy, a.Occupied = a.Busy+b.Busy, max(a.Occupied, b.Occupied)
	if len(a.Counters) < len(b.Counters) {
		a.Counters, a.CounterNames, b.Counters = b.Counters, b.CounterNames, a.Counters
	}
	a.Counters = slices.Clone(a.Counters)
	for i, n := range b.Counters {
		a.Counters[i] += n
	}
	if b.Watermark != record.NoTime && b.Watermark != record.EndOfTime &&
		(a.Watermark == record.NoTime || b.Watermark < a.Watermark) {
		a.Watermark = b.Watermark
	}
	return a
}

// Counts keeps the counters and drops the gauges, for a runner that has stopped.
func (s Status) Counts() Status {
	past := func(n engine.NodeStats) engine.NodeStats {
		n.Parallelism, n.Occupied, n.Waiting, n.Watermark = 0, 0, false, record.NoTime
		return n
	}
	s.Inputs, s.Actors, s.Outputs = slices.Clone(s.Inputs), slices.Clone(s.Actors), slices.Clone(s.Outputs)
	s.LetterBytes, s.MaxLetterBytes, s.Letters, s.CommitError = 0, 0, nil, ""
	for i, in := range s.Inputs {
		s.Inputs[i] = InputStatus{NodeStats: past(in.NodeStats), Status: stream.Status{Events: in.Events}}
	}
	for i, a := range s.Actors {
		s.Actors[i] = past(a)
	}
	for i, out := range s.Outputs {
		s.Outputs[i] = OutputStatus{
			Name: out.Name, Sent: out.Sent, Refused: out.Refused,
			Backlog: outbox.Backlog{Dropped: out.Dropped, Lost: out.Lost},
		}
	}
	return s
}

// BlankLatencies are those of a pipeline that has done nothing.
func BlankLatencies(p *pipeline.Pipeline) Latencies {
	return Latencies{Actors: make([]engine.Latency, len(p.Actors)), Outputs: make([]measure.Summary, len(p.Outputs))}
}

// Add is Status.Plus for latencies.
func (l *Latencies) Add(other Latencies) {
	for i := range l.Actors {
		a, b := &l.Actors[i], other.Actors[i]
		*a = engine.Latency{
			Splitter: a.Splitter.Plus(b.Splitter), Instance: a.Instance.Plus(b.Instance),
			Merger: a.Merger.Plus(b.Merger), Operator: a.Operator.Plus(b.Operator),
		}
	}
	for i := range l.Outputs {
		l.Outputs[i], l.Pipeline = l.Outputs[i].Plus(other.Outputs[i]), l.Pipeline.Plus(other.Outputs[i])
	}
}
