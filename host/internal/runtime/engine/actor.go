package engine

import (
	"slices"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/decode"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// An actor is a node that splits records by key among instances, and merges what they emit.
type actor struct {
	node
	spec *pipeline.Actor
	impl abi.Actor
	desc *abi.Description
	from *merge

	// fields are those that the actor reads, followed by those of its key option.
	fields  []string
	reader  *decode.Reader
	missing missingFields

	table   *table
	buffer  *orderBuffer // for order = "time"
	workers []*worker
	sharing sharing
	// callSize is the most records or keys for one call, or 0 while no call has been too large.
	callSize int
	traps    trapCount
	timing   timing
	// counters maps the index of each of the actor's counters to its index in stats.
	counters     []int
	lossLoggedAt int64
	// replacement is the code that takes over when the next records arrive, if any.
	replacement *Replacement
	// watermark is the actor's as of the last step. If keys have their own, it is a lower bound on those.
	watermark int64
	// perDevice is set if the actor holds its inputs' watermark back for slow devices. It does so for each key, or with
	// an order buffer for all keys at once.
	perDevice bool
	// floor is the last watermark that applied to all keys. No key's own watermark is lower.
	floor int64
	// adopting says that its keys were stored under another watermark option, and have no clocks yet.
	adopting bool
	// maxDelay and keyIdleAfter are the longest among its inputs.
	maxDelay, keyIdleAfter int64
	// inAtCheck is stats.In at the last check of the keys' silence.
	inAtCheck int64
	// outputHold is the event time before which the actor will emit no more results.
	// fired records how that time rose during the last step.
	outputHold int64
	fired      []firing

	expectation expectation

	// The rest is for the current step.
	step   *step
	replay *store.DeadLetter
	// taken is stats.In at the start of the step.
	taken    int64
	items    []item
	wakes    []wake
	values   []record.Value
	rekeyed  []record.Record
	keys     []byte
	results  sorter
	observed []observed
	// itemsOf groups the items by key. It is built only when a timer's result must be placed among them.
	itemsOf map[*entry][]*item
}

// An item is a record that is ready for a call.
type item struct {
	abi.Record
	entry *entry
	// index is its order among the records that the actor got in this step.
	index int32
}

func (e *Engine) newActor(spec *pipeline.Actor, from *merge) *actor {
	a := &actor{node: e.newNode(spec.Name), spec: spec, from: from, floor: record.EndOfTime}
	for _, edge := range from.edges {
		for _, in := range edge.node.upstream {
			if a.perKey = a.perKey || in.perKey; !a.fedBy(in) {
				a.upstream = append(a.upstream, in)
			}
			a.floor = min(a.floor, in.clock.floor)
			a.maxDelay = max(a.maxDelay, int64(in.spec.MaxDelay))
			a.keyIdleAfter = max(a.keyIdleAfter, int64(in.spec.KeyIdleAfter))
			a.adopting = a.adopting || in.clock.byKey && !in.clock.wasByKey
		}
		for _, ancestor := range e.leadingTo(edge.node) {
			if !slices.Contains(a.ancestors, ancestor) {
				a.ancestors = append(a.ancestors, ancestor)
			}
		}
	}
	return a
}

// leadingTo returns the actors whose results can reach a node's ports, including the node itself if it is an actor.
func (e *Engine) leadingTo(n *node) ancestors {
	if i := slices.IndexFunc(e.actors, func(a *actor) bool { return &a.node == n }); i >= 0 {
		return append(slices.Clip(n.ancestors), e.actors[i])
	}
	return nil
}

// waits reports whether the actor waits for event time.
func (a *actor) waits() bool { return a.desc.EventTimers || a.spec.OrderByTime }

// keyClocks reports whether each key has a clock of its own in the actor's state.
func (a *actor) keyClocks() bool { return a.perDevice && a.buffer == nil }

func (a *actor) start(impl abi.Actor) (err error) {
	e := a.engine
	if a.table, err = e.cache.newTable(a.name); err != nil {
		return err
	}
	a.table.afterVisit = func() error { return e.relieve(true) }
	a.setCode(impl)
	if a.spec.OrderByTime {
		if a.buffer, err = newOrderBuffer(a); err != nil {
			return err
		}
	}
	if a.watermark = a.floor; a.perKey {
		a.watermark = record.NoTime
	}
	if err := a.updateOutputHold(); err != nil {
		return err
	}
	for range a.spec.Parallelism {
		w := newWorker(a)
		if w.instance, err = a.impl.NewInstance(); err != nil {
			return err
		}
		a.workers = append(a.workers, w)
	}
	return nil
}

// run handles the actor's part of a step, and leaves the results in its ports.
func (a *actor) run(s *step) error {
	a.step, a.taken = s, a.stats.In
	if a.replacement != nil && a.from.len() > 0 {
		if err := a.tryReplacement(); err != nil {
			return err
		}
	}
	if a.adopting && a.keyClocks() {
		if err := a.adoptKeys(); err != nil {
			return err
		}
	}
	a.adopting = false
	if err := a.fireWallTimers(); err != nil {
		return err
	}
	if err := a.gather(); err != nil {
		return err
	}
	if err := a.checkExpected(); err != nil {
		return err
	}
	if err := a.fireEventTimers(); err != nil {
		return err
	}
	a.publish()
	if err := a.updateOutputHold(); err != nil {
		return err
	}
	a.measure()
	a.missing.report(a, s)
	return a.traps.atEnd(a)
}

// handleItems passes the items to the actor, and is then done with them.
func (a *actor) handleItems() error {
	if err := a.startExpecting(); err != nil {
		return err
	}
	if err := a.table.getAll(a.items); err != nil {
		return err
	}
	if a.keyClocks() {
		a.observeKeys()
	}
	err := a.deliver()
	a.items, a.observed, a.itemsOf = emptied(a.items), emptied(a.observed), nil
	a.rekeyed, a.values = emptied(a.rekeyed), a.values[:0]
	return err
}

// deliver passes the items to the actor. Where a key has outlived
// state_ttl, it stops to clear that key first.
func (a *actor) deliver() error {
	items := a.items
	if a.spec.StateTTL > 0 {
		from := 0
		for i := range items {
			if it := &items[i]; it.entry.expires != 0 && it.entry.expires <= it.Watermark {
				if err := a.dispatch(job{items: items[from:i]}); err != nil {
					return err
				}
				if err := a.expireAt(it.entry, it.Watermark); err != nil {
					return err
				}
				from = i
			}
			a.extendExpiry(items[i].entry, max(items[i].Time, items[i].Watermark))
		}
		items = items[from:]
	}
	return a.dispatch(job{items: items})
}

func (a *actor) reset() {
	a.emptyPorts()
	for _, w := range a.workers {
		w.request.Memory.Reset()
	}
	a.step, a.replay, a.wakes, a.keys = nil, nil, emptied(a.wakes), a.keys[:0]
}
