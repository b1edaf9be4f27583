package engine

import (
	"cmp"
	"errors"
	"slices"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/decode"
)

// trialSize bounds the records that a replacement is tried on.
const trialSize = 256

// Rescale gives an actor n instances. No state moves, since instances hold none. New instances come from
// spare, and any that are still missing start at their first call.
func (e *Engine) Rescale(actor, n int, spare []abi.Instance) {
	a := e.actors[actor]
	for len(a.workers) < n {
		a.workers = append(a.workers, newWorker(a))
	}
	for _, w := range a.workers[n:] {
		w.close()
	}
	a.workers = slices.Delete(a.workers, n, len(a.workers))
	a.assignInstances(spare)
}

// assignInstances hands instances to the workers that have none, and closes the rest.
func (a *actor) assignInstances(instances []abi.Instance) {
	for _, w := range a.workers {
		if w.instance == nil && len(instances) > 0 {
			w.instance, instances = instances[0], instances[1:]
		}
	}
	closeAll(instances)
}

func closeAll(instances []abi.Instance) {
	for _, instance := range instances {
		instance.Close()
	}
}

// A Replacement is other code for an actor, which has passed Check in its place.
type Replacement struct {
	Actor abi.Actor
	// Instances are started already, so that taking over is quick.
	Instances []abi.Instance
	// Verdict is called once, from a step, Swap or Close: with nil if the code took over, or else with the reason.
	Verdict func(error)
}

// ErrWithdrawn is the verdict on a replacement that never had a record to be tried on.
var ErrWithdrawn = errors.New("it was withdrawn before any record came")

// Swap replaces an actor's code just before its next records. The replacement first gets a dry run on those records,
// and if it traps, the old code stays.
func (e *Engine) Swap(actor int, r *Replacement) {
	a := e.actors[actor]
	a.withdraw()
	a.replacement = r
}

func (a *actor) withdraw() {
	if r := a.replacement; r != nil {
		a.replacement = nil
		closeAll(r.Instances)
		r.Verdict(ErrWithdrawn)
	}
}

// tryReplacement gives the replacement a dry run, and keeps it if that succeeds. It returns only the store's errors.
func (a *actor) tryReplacement() error {
	r, old := a.replacement, a.impl
	began := a.engine.elapsed()
	serving := make([]abi.Instance, 0, len(a.workers))
	for _, w := range a.workers {
		if w.instance != nil {
			serving, w.instance = append(serving, w.instance), nil
		}
	}
	a.replacement = nil
	a.setCode(r.Actor)
	a.assignInstances(r.Instances)

	outcome := a.dryRun()
	if outcome == nil {
		closeAll(serving)
	} else {
		for _, w := range a.workers {
			w.close()
		}
		a.setCode(old)
		a.assignInstances(serving)
	}
	a.stats.Pause = a.engine.elapsed() - began
	r.Verdict(outcome)
	if errors.As(outcome, new(*abi.Trap)) || errors.As(outcome, new(*startError)) {
		return nil
	}
	return outcome
}

func (a *actor) dryRun() error {
	defer a.results.reset()
	defer func() { a.stats.In, a.items = a.taken, emptied(a.items) }()
	for arrived := range a.from.all {
		if err := a.take(arrived, record.NoTime); err != nil {
			return err
		}
		if a.stats.In-a.taken == trialSize {
			break
		}
	}
	if err := a.table.getAll(a.items); err != nil {
		return err
	}
	w := a.workers[0]
	defer w.collections.discard()
	return w.call(job{items: a.items, whole: true})
}

// setCode installs an actor's code, and everything that depends on its description.
func (a *actor) setCode(impl abi.Actor) {
	a.impl, a.desc = impl, impl.Description()
	a.fields = slices.Concat(a.desc.Fields, a.spec.Key)
	a.reader = decode.NewReader(a.fields, record.DefaultMaxDepth)
	a.missing, a.traps = newMissingFields(a.desc.Fields), trapCount{}
	a.expectation, a.sharing = expectation{}, sharing{}
	a.table.names, a.table.version = a.desc.Values, a.desc.StateVersion

	a.counters = a.counters[:0]
	for _, name := range a.desc.Counters {
		if !slices.Contains(a.stats.CounterNames, name) {
			a.stats.CounterNames, a.stats.Counters = append(a.stats.CounterNames, name), append(a.stats.Counters, 0)
		}
		a.counters = append(a.counters, slices.Index(a.stats.CounterNames, name))
	}
	ports := make([]*port, len(a.desc.Ports))
	for i, name := range a.desc.Ports {
		ports[i] = cmp.Or(a.port(name), &port{name: name})
	}
	a.named = ports

	for i := range a.from.edges {
		edge := &a.from.edges[i]
		if in := edge.node.upstream[0]; edge.port == &in.main && !in.spec.Component.IsChannel() {
			edge.columns, edge.adjacent = in.extract(a.fields)
			edge.width = len(in.fields)
		}
	}
	a.perDevice = a.waits() && slices.ContainsFunc(a.upstream, func(in *input) bool { return in.clock.byKey })
	if a.waits() {
		for _, in := range a.upstream {
			in.alignment.addPeers(in, a.upstream)
		}
	}
}
