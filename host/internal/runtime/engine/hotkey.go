package engine

import (
	"errors"
	"slices"
	"time"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// This file spreads the records of one key over instances: the partial-key grouping of Nasir et al. (2015).
//
// A stretch of records in which no timer is due is cut into consecutive runs. The first has the key's state. The others
// start with none, and the actor then merges what they made into the key's, so the store never sees a partial state.
// If anything stands in the way of that, their effects are dropped, and one instance handles their records.

// maxRest bounds the chances to spread a key that an actor lets pass after it has not paid.
const maxRest = 255

type hotKeys struct {
	// rest is how many chances it still lets pass, and lastRest how many the last failure cost.
	rest, lastRest int
	warned         bool
	own, others    []item
}

// note records whether spreading a key has paid.
func (h *hotKeys) note(paid bool) {
	if paid {
		h.lastRest /= 2
		return
	}
	h.lastRest = min(2*h.lastRest+1, maxRest)
	h.rest = h.lastRest
}

// separate returns a key's items and the others, which may be given to it again.
func (h *hotKeys) separate(items []item, e *entry) (own, others []item) {
	if !slices.ContainsFunc(items, func(it item) bool { return it.entry != e }) {
		return items, nil
	}
	h.own, h.others = h.own[:0], h.others[:0]
	for _, it := range items {
		if it.entry == e {
			h.own = append(h.own, it)
		} else {
			h.others = append(h.others, it)
		}
	}
	return h.own, h.others
}

// hotKey returns the key to spread, if one is why the busiest of n instances would have far more than its share.
func (a *actor) hotKey(items []item, busiest, n int) *entry {
	excess := busiest - len(items)/n
	if len(items) == 0 || 4*n*excess < len(items) || a.sharing.records.shares(excess, 1) == 0 {
		return nil
	}
	e, records := commonest(items, a.sharing.groups.largest())
	if records < max(excess, 2) || !a.desc.Merges && !a.blank(e) {
		return nil
	}
	if hot := &a.sharing.hot; hot.rest > 0 {
		hot.rest--
		return nil
	}
	return e
}

// commonest returns the key that has most of a group's records, or any of its keys if none has, and counts them.
// It is the majority vote of Boyer and Moore.
func commonest(items []item, group uint8) (e *entry, records int) {
	lead := 0
	for i := range items {
		switch other := items[i].entry; {
		case other.group != group:
		case other == e || lead == 0:
			e, lead = other, lead+1
		default:
			lead--
		}
	}
	for i := range items {
		if items[i].entry == e {
			records++
		}
	}
	return e, records
}

// blank reports whether the actor has nothing stored for a key. While that lasts, any actor's runs are independent.
func (a *actor) blank(e *entry) bool {
	s := &a.table.scratch
	a.table.read(e, s)
	return !s.Collections && s.Bare()
}

// spread handles the records of one key.
func (a *actor) spread(items []item) error {
	e, saved := items[0].entry, time.Duration(0)
	// alone is how many records go to one instance next. A new key's first record shows what timers it sets.
	alone := 0
	if a.desc.Merges && a.blank(e) {
		alone = 1
	}
	for len(items) > 0 {
		if alone > 0 {
			alone = min(alone, len(items))
			if err := a.runAlone(job{items: items[:alone]}); err != nil {
				return err
			}
			items = items[alone:]
		}
		stretch := a.beforeTimer(e, items)
		n := a.sharing.records.shares(len(stretch), len(a.workers))
		if n < 2 || !a.desc.Merges && !a.blank(e) {
			// Go past the timer, and further each time, so that dense timers do not cost a call each.
			alone = max(len(stretch)+1, 4*alone)
			continue
		}
		done, gain, err := a.spreadStretch(stretch, n)
		if err != nil {
			return err
		}
		items, saved, alone = items[done:], saved+gain, len(stretch)-done
	}
	if a.engine.cfg.Pace != nil {
		a.sharing.hot.note(saved > 0)
	}
	return nil
}

// beforeTimer returns the leading records at which none of their key's timers is due.
func (a *actor) beforeTimer(e *entry, items []item) []item {
	due := a.table.times(e)[record.EventClock]
	for i := range items {
		if items[i].Watermark >= due {
			return items[:i]
		}
	}
	return items
}

// spreadStretch runs records on n instances. It returns how many are done, which is only the first run if the others
// could not be merged, and about how much time that saved.
func (a *actor) spreadStretch(items []item, n int) (done int, saved time.Duration, err error) {
	first, others := a.workers[0], a.workers[1:n]
	jobs := a.partials(items, n)
	jobs[0].partial, done = false, len(jobs[0].items)
	began := a.engine.paced()
	a.callTogether(jobs)
	waited := a.engine.paced() - began - first.took
	if err := finishJobs(a.workers, jobs[:1]); err != nil {
		return 0, 0, err
	}

	began = a.engine.paced()
	merged, err := a.mergeRuns(items, others, jobs[1:])
	saved = -waited - (a.engine.paced() - began)
	if !merged {
		for _, w := range others {
			if w.collections.discard(); w.outcome != nil {
				w.close()
			}
		}
		return done, saved, err
	}
	for _, w := range others {
		saved += w.took
	}
	return len(items), saved, finishJobs(others, jobs[1:])
}

// mergeRuns brings a key's state from the end of its first run to the end of the last, if it can.
func (a *actor) mergeRuns(items []item, workers []*worker, runs []job) (merged bool, err error) {
	e, until := items[0].entry, items[len(items)-1].Watermark
	if a.table.due(e, record.EventClock, until) || a.table.due(e, record.WallClock, a.step.now) {
		return false, nil
	}
	var parts []abi.Key
	for i, w := range workers {
		if w.outcome != nil || len(w.collections.written) > 0 {
			return false, nil
		}
		part := w.partialState(runs[i])
		if slices.ContainsFunc(part.Timers, func(t record.Timer) bool { return fired(t, until, a.step.now) }) {
			return false, nil
		}
		parts = append(parts, part)
	}
	if !a.desc.Merges {
		stores := func(part abi.Key) bool { return !(&store.KeyState{Values: part.Values, Timers: part.Timers}).Bare() }
		return a.blank(e) && !slices.ContainsFunc(parts, stores), nil
	}

	w, j := a.workers[0], job{wakes: []wake{{entry: e, until: record.NoTime}}, parts: parts, whole: true}
	outcome := w.call(j)
	if outcome == nil {
		w.last.records = 0 // They count in their own calls.
		return true, w.finish(j, nil)
	}
	w.abandon()
	if !errors.As(outcome, new(*abi.Trap)) {
		return false, outcome
	}
	if hot := &a.sharing.hot; !hot.warned {
		hot.warned = true
		a.engine.cfg.Log.Warn("the actor failed to merge a key's state, so one instance handles those records; "+
			"the results are the same", "node", a.name, "error", outcome)
	}
	return false, nil
}

// partialState returns what the last call, which had one key and started with no state, has made.
// It is valid until the worker's next call.
func (w *worker) partialState(run job) abi.Key {
	part := w.request.Keys[0]
	part.Values, part.Watermark = make([][]byte, len(part.Values)), run.items[0].Watermark
	for _, set := range w.effects.Values {
		part.Values[set.Index] = set.Value
	}
	for _, set := range w.effects.Timers {
		part.Timers = set.Timers
	}
	return part
}

// enterBlank is enter for a partial job. It leaves the entry alone, which other workers have too.
func (w *worker) enterBlank(e *entry) uint32 {
	slot := len(w.entries)
	if slot > 0 && w.entries[slot-1] == e {
		return uint32(slot - 1)
	}
	if w.entries = append(w.entries, e); len(w.states) == slot {
		w.states = append(w.states, callState{})
	}
	s, desc := &w.states[slot], w.actor.desc
	s.Reset(desc.Values, desc.StateVersion)
	w.request.Keys = append(w.request.Keys, abi.Key{Key: e.key(), Values: s.Values, Version: s.Version})
	return uint32(slot)
}
