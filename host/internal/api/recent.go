package api

import (
	"maps"
	"time"

	"github.com/brume-edge/brume/host/internal/runtime/runner"
)

// recentFor is how long a node's failures count as recent, at the least.
const recentFor = time.Minute

// A tally counts a node's records, and what went wrong with them.
type tally struct {
	records, failed, late int64
	// lost counts records that are gone for good, or an actor's results that were cut short.
	lost int64
	// events has what an input counts itself.
	events map[string]int64
}

func (t tally) minus(u tally) tally {
	t.records, t.failed, t.late, t.lost = t.records-u.records, t.failed-u.failed, t.late-u.late, t.lost-u.lost
	t.events = maps.Clone(t.events)
	for name := range t.events {
		t.events[name] -= u.events[name]
	}
	return t
}

// wholePipeline stands for the pipeline among the names of its nodes.
const wholePipeline = ""

func tallies(s runner.Status) map[string]tally {
	all := map[string]tally{wholePipeline: {records: s.Commits, lost: s.DroppedLetters}}
	for _, in := range s.Inputs {
		all[in.Name] = tally{records: in.In, failed: in.Errors, events: in.Events}
	}
	for _, a := range s.Actors {
		all[a.Name] = tally{records: a.In, failed: a.Errors, late: a.Late, lost: a.Cut}
	}
	for _, out := range s.Outputs {
		all[out.Name] = tally{records: out.Sent + out.Refused, failed: out.Refused, lost: out.Dropped + out.Lost}
	}
	return all
}

// A memory keeps a node's tally for its last two periods. A period lasts recentFor, or until the node has had a record.
// So a sensor that fails once an hour stays in sight until it has worked again.
type memory struct {
	// older and newer are the totals at the start of each period, and began is when the newer began.
	older, newer tally
	began        time.Duration
	// records is the total at the last sample, and active is when that last rose.
	records int64
	active  time.Duration
}

// A recent is what a node has done lately, and how long it has had no record.
type recent struct {
	tally
	idle time.Duration
}

// memories has each node's memory, by name.
type memories map[string]memory

func (all memories) update(s runner.Status) map[string]recent {
	lately := map[string]recent{}
	for name, total := range tallies(s) {
		m := all[name]
		if total.records != m.records {
			m.records, m.active = total.records, s.Elapsed
		}
		if s.Elapsed-m.began >= recentFor && total.records != m.newer.records {
			m.older, m.newer, m.began = m.newer, total, s.Elapsed
		}
		all[name], lately[name] = m, recent{total.minus(m.older), s.Elapsed - m.active}
	}
	return lately
}
