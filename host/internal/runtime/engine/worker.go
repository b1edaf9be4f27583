package engine

import (
	"slices"
	"time"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// A job is the work of one call: records, or keys whose timers are due.
type job struct {
	items []item
	wakes []wake
	// ending says that the wakes are for all timers, because the input has ended.
	ending bool
	// whole says that it cannot be divided, and so has no budget.
	whole bool
	// partial says that the keys start with no state, and that none is stored.
	partial bool
	// parts are partial states to merge into the key of the one wake.
	parts []abi.Key
}

// A wake asks the actor to fire a key's event timers up to a watermark.
type wake struct {
	entry *entry
	until int64
	// only, if set, is the one timer that the actor gets, to find out whether that timer traps.
	only []record.Timer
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

// A worker makes the calls of one instance. Workers call concurrently, on disjoint entries unless their jobs are
// partial. State changes only in finish, which runs for one worker at a time.
type worker struct {
	actor    *actor
	instance abi.Instance // nil after a trap

	request     abi.Call
	effects     abi.Effects
	entries     []*entry
	states      []callState // of those entries
	timers      []record.Timer
	collections collections

	part    job
	outcome error
	took    time.Duration
	last    span
	// cost is how much of its budget the last call has used, if that succeeded.
	cost int
}

// A callState is an entry's state, unpacked for a call.
type callState struct {
	store.KeyState
	changed bool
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

// abandon forgets a call that did not succeed.
func (w *worker) abandon() {
	w.close()
	w.collections.discard()
}

// call runs a job, and leaves its effects for finish to apply.
func (w *worker) call(j job) (err error) {
	if w.instance == nil {
		if w.instance, err = w.actor.impl.NewInstance(); err != nil {
			return &startError{err}
		}
	}
	req := &w.request
	req.Keys, req.Records, w.entries = req.Keys[:0], req.Records[:0], w.entries[:0]
	req.Now, req.Ending, req.Budget, w.collections.read = w.actor.step.now, j.ending,
		j.budget(w.actor.engine.cfg.limits.call), 0
	req.InputEnd, req.InputEnded = w.actor.inputEnd()
	req.Partial, req.Parts = j.partial && w.actor.desc.Merges, j.parts
	w.actor.tellOfOutages(req)
	for i := range j.items {
		it := &j.items[i]
		if j.partial {
			it.KeyIndex = w.enterBlank(it.entry)
		} else {
			it.KeyIndex = w.enter(it.entry)
		}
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

// enter returns an entry's index among the call's keys, and adds it if it is new.
func (w *worker) enter(e *entry) uint32 {
	if int(e.slot) < len(w.entries) && w.entries[e.slot] == e {
		return e.slot
	}
	e.slot = uint32(len(w.entries))
	w.entries = append(w.entries, e)
	if len(w.states) < len(w.entries) {
		w.states = append(w.states, callState{})
	}
	s := &w.states[e.slot]
	w.actor.table.read(e, &s.KeyState)
	s.changed = false
	w.request.Keys = append(w.request.Keys, abi.Key{
		Key: e.key(), Values: s.Values[:len(w.actor.desc.Values)], Timers: s.Timers,
		Version: s.Version, Watermark: record.NoTime,
	})
	return e.slot
}

// applyState writes a successful call's effects to the state.
func (w *worker) applyState(j job) error {
	a := w.actor
	for _, set := range w.effects.Values {
		if s := &w.states[set.Key]; s.changed || !a.table.patch(w.entries[set.Key], s.Values[set.Index], set.Value) {
			s.Values[set.Index], s.changed = set.Value, true
		}
	}
	w.applyTimers(j)
	if err := w.collections.apply(); err != nil {
		return err
	}
	for slot, e := range w.entries {
		s := &w.states[slot]
		scheduled := s.Clocked() && a.keyClocks() && a.scheduleCheck(&s.KeyState)
		if scheduled || s.changed || s.Version != a.desc.StateVersion {
			s.Version = a.desc.StateVersion
			a.table.write(e, &s.KeyState)
		}
	}
	return nil
}

// apply writes a successful call's effects to the state and to the step's results.
func (w *worker) apply(j job) error {
	a := w.actor
	if !j.partial {
		if err := w.applyState(j); err != nil {
			return err
		}
	}
	for _, count := range w.effects.Counts {
		a.count(count)
	}
	emitted := 0
	for i := range w.effects.Emits {
		a.emit(&w.effects.Emits[i], j, w.entries)
		emitted += resultSize + len(w.effects.Emits[i].Payload)
	}
	w.cost = max(emitted, w.collections.read)
	a.fitCalls(j.size(), w.cost)
	if a.results.size += emitted; a.results.size >= a.engine.cfg.limits.unsorted {
		a.results.spill(&a.engine.scratch)
	}
	return a.watch(w.entries)
}

// applyTimers stores the keys' new timers. It removes those that fired itself, since an actor that ignores timers would
// otherwise be called for ever.
func (w *worker) applyTimers(j job) {
	for _, replaced := range w.effects.Timers {
		w.setTimers(j, int(replaced.Key), replaced.Timers, record.NoTime)
		w.request.Keys[replaced.Key].Timers = nil
	}
	for slot := range w.entries {
		key := &w.request.Keys[slot]
		for _, t := range key.Timers {
			if j.ending || fired(t, key.Watermark, w.request.Now) {
				w.setTimers(j, slot, key.Timers, w.request.Now)
				break
			}
		}
	}
}

func fired(t record.Timer, watermark, now int64) bool {
	return t.Clock == record.EventClock && t.Time <= watermark || t.Clock == record.WallClock && t.Time <= now
}

// setTimers gives a key those of the timers that have not fired.
func (w *worker) setTimers(j job, slot int, timers []record.Timer, now int64) {
	s := &w.states[slot]
	w.timers = w.timers[:0]
	for _, t := range timers {
		if !j.ending && !fired(t, w.request.Keys[slot].Watermark, now) {
			w.timers = append(w.timers, t)
		}
	}
	if len(j.wakes) == 1 && j.wakes[0].only != nil {
		w.timers = append(w.timers, without(s.Timers, j.wakes[0].only[0])...)
		slices.SortFunc(w.timers, record.Timer.Compare)
		w.timers = slices.Compact(w.timers)
	}
	s.Timers, s.changed = append(s.Timers[:0], w.timers...), true
}

func without(timers []record.Timer, one record.Timer) []record.Timer {
	return slices.DeleteFunc(slices.Clone(timers), func(t record.Timer) bool { return t == one })
}
