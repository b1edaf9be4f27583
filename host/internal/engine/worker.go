package engine

import (
	"slices"

	"github.com/brume-edge/brume/host/internal/abi"
	"github.com/brume-edge/brume/host/internal/record"
)

// A job is the work of one call: records, or keys whose timers are due.
type job struct {
	items []item
	wakes []wake
	// ending says that the wakes are for all timers, because the input has ended.
	ending bool
}

// A wake asks for a key's event timers up to a watermark.
type wake struct {
	entry *entry
	until int64
	// only, if set, is the one timer that the actor is shown, to find out whether that one traps.
	only []abi.Timer
}

func (j job) size() int { return len(j.items) + len(j.wakes) }

// slice returns the job for a part of the records or keys.
func (j job) slice(from, to int) job {
	if len(j.items) > 0 {
		j.items = j.items[from:to]
	} else {
		j.wakes = j.wakes[from:to]
	}
	return j
}

// A worker makes the calls of one instance. Workers call side by side, on entries
// of their own; only settle, which runs alone, changes any state.
type worker struct {
	actor    *actor
	instance abi.Instance // nil after a trap

	request     abi.Call
	effects     abi.Effects
	entries     []*entry
	timers      []abi.Timer
	collections collections

	part    job
	outcome error
	last    span
}

func newWorker(a *actor) *worker {
	w := &worker{actor: a}
	w.collections = newCollections(w)
	w.request.Collections = &w.collections
	return w
}

func (w *worker) close() {
	if w.instance != nil {
		w.instance.Close()
		w.instance = nil
	}
}

// call runs a job. Its effects wait for settle.
func (w *worker) call(j job) (err error) {
	if w.instance == nil {
		if w.instance, err = w.actor.impl.NewInstance(); err != nil {
			return &startError{err}
		}
	}
	req := &w.request
	req.Keys, req.Records, w.entries = req.Keys[:0], req.Records[:0], w.entries[:0]
	req.Now, req.Ending = w.actor.step.now, j.ending
	for i := range j.items {
		it := &j.items[i]
		it.KeyIndex = w.enter(it.entry)
		req.Keys[it.KeyIndex].Watermark = it.Watermark
		req.Records = append(req.Records, it.Record)
	}
	for _, wake := range j.wakes {
		slot := w.enter(wake.entry)
		if req.Keys[slot].Watermark = wake.until; wake.only != nil {
			req.Keys[slot].Timers = wake.only
		}
	}
	w.last = span{start: w.actor.engine.elapsed(), records: j.size()}
	err = w.instance.Process(req, &w.effects)
	w.last.end = w.actor.engine.elapsed()
	return err
}

// enter returns the place of an entry among the call's keys, and adds it if need be.
func (w *worker) enter(e *entry) uint32 {
	if int(e.slot) < len(w.entries) && w.entries[e.slot] == e {
		return e.slot
	}
	e.slot = uint32(len(w.entries))
	w.entries = append(w.entries, e)
	w.request.Keys = append(w.request.Keys, abi.Key{
		Key: e.key, Values: e.Values[:len(w.actor.desc.Values)], Timers: e.Timers, Version: e.Version, Watermark: record.NoTime,
	})
	return e.slot
}

// apply makes the effects of a clean call part of the state and the step's results.
func (w *worker) apply(j job) error {
	a := w.actor
	for _, set := range w.effects.Values {
		a.table.setValue(w.entries[set.Key], set.Index, set.Value)
	}
	w.applyTimers(j)
	for _, count := range w.effects.Counts {
		a.stats.Counters[a.counters[count.Index]] += count.N
	}
	for i := range w.effects.Emits {
		a.emit(&w.effects.Emits[i], j, w.entries)
	}
	for _, e := range w.entries {
		if e.Version != a.desc.StateVersion {
			e.Version = a.desc.StateVersion
			a.table.touch(e)
		}
	}
	return w.collections.apply()
}

// applyTimers stores the keys' new timers. It does not rely on the actor to have
// removed those that fired, or one that ignores timers would be called for ever.
func (w *worker) applyTimers(j job) {
	a := w.actor
	set := func(slot int, timers []abi.Timer, now int64) {
		e, limit := w.entries[slot], [...]int64{abi.EventClock: w.request.Keys[slot].Watermark, abi.WallClock: now}
		w.timers = slices.DeleteFunc(append(w.timers[:0], timers...), func(t abi.Timer) bool { return j.ending || t.Time <= limit[t.Clock] })
		if len(j.wakes) == 1 && j.wakes[0].only != nil {
			w.timers = append(w.timers, without(e.Timers, j.wakes[0].only[0])...)
			slices.SortFunc(w.timers, abi.Timer.Compare)
			w.timers = slices.Compact(w.timers)
		}
		a.setTimers(e, w.timers)
	}
	for _, replaced := range w.effects.Timers {
		set(int(replaced.Key), replaced.Timers, record.NoTime)
		w.request.Keys[replaced.Key].Timers = nil
	}
	for slot := range w.entries {
		if timers := w.request.Keys[slot].Timers; len(timers) > 0 {
			set(slot, timers, w.request.Now)
		}
	}
}

func without(timers []abi.Timer, one abi.Timer) []abi.Timer {
	return slices.DeleteFunc(slices.Clone(timers), func(t abi.Timer) bool { return t == one })
}
