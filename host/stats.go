package host

import (
	"time"

	"github.com/brume-edge/brume/host/internal/runtime/engine"
)

// Stats counts what a pipeline has done in this run.
type Stats struct {
	Elapsed time.Duration
	// In counts the records read, Out those delivered, and Backlog those that wait in the outbox.
	In, Out, Backlog int64
	// SetAside counts the failed records that no errors port took.
	SetAside int64
	// Lost counts the records that were dropped at max_backlog or max_dead_letters, that a receiver lost, or that
	// a run with state in memory left undelivered. Cut counts the results that actors cut short or missed at their own
	// limits.
	Lost, Cut int64
	// Progress is the part of the input that has been read, from 0 to 1, or -1 if its size is unknown.
	Progress float64
	// Notes has the counts that are usually zero, such as late or dropped records.
	Notes []Note
	// Waiting names the actors that hold open windows or other timers.
	Waiting []string
	// InMemory says that the state, and so those windows and timers, end with the run.
	InMemory bool
}

// A Note is one count at one node.
type Note struct {
	Node, Name string
	Count      int64
}

// Stats may be called at any time, from any goroutine. It is zero until the pipeline has started.
func (p *Pipeline) Stats() Stats {
	live := p.loaded.Live()
	if live == nil {
		return Stats{}
	}
	status := live.Status()
	all := live.Earlier.Plus(status)
	s := Stats{Elapsed: all.Elapsed, In: all.In, Out: all.Out, SetAside: all.DeadLetters, Lost: all.Lost, Cut: all.Cut}
	s.InMemory = p.loaded.Dir() == ""
	for _, in := range status.Inputs {
		s.noteNode(in.NodeStats)
		if in.Total <= 0 || s.Progress < 0 {
			s.Progress = -1
		} else {
			s.Progress += min(float64(in.Done)/float64(in.Total), 1) / float64(len(status.Inputs))
		}
	}
	for _, a := range status.Actors {
		if s.noteNode(a); a.Waiting {
			s.Waiting = append(s.Waiting, a.Name)
		}
	}
	for _, out := range status.Outputs {
		s.Backlog += out.Records
		s.note(out.Name, "dropped at max_backlog", out.Dropped)
		s.note(out.Name, "lost by the receiver", out.Lost)
		if live.Ended() && live.LosesBacklog() {
			s.Lost += out.Records
			s.note(out.Name, "undelivered, and held only in memory", out.Records)
		}
	}
	s.note("state", "dead letters dropped at max_dead_letters", status.DroppedLetters)
	return s
}

func (s *Stats) noteNode(n engine.NodeStats) {
	s.note(n.Name, "errors", n.Errors)
	s.note(n.Name, "late", n.Late)
	s.note(n.Name, "repeats dropped", n.Repeats)
	s.note(n.Name, "keys expired", n.Expired)
	for i, count := range n.Counters {
		s.note(n.Name, n.CounterNames[i], count)
	}
}

func (s *Stats) note(node, name string, count int64) {
	if count != 0 {
		s.Notes = append(s.Notes, Note{node, name, count})
	}
}
