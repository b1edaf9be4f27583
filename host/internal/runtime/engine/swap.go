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

// Rescale gives an actor n instances. The state stays where it is: only the key groups'
// owners change. It takes those it needs from spare, and starts any that it still lacks when they are called.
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
	// Verdict is called once, within a step or Swap or Close: with nil as it takes over, or with why it doesn't.
	Verdict func(error)
}

// ErrWithdrawn is the verdict on a replacement that never had a record to be tried on.
var ErrWithdrawn = errors.New("it was withdrawn before any record came")

// Swap replaces an actor's code just before its next records. The replacement is
// first tried on those with its effects thrown away, and if it traps the old code stays.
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

// tryReplacement tries the candidate on the step's records. Its error is the store's.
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
	return w.call(job{items: a.items})
}

// setCode sets up all that follows from an actor's description.
func (a *actor) setCode(impl abi.Actor) {
	a.impl, a.desc = impl, impl.Description()
	a.fields = slices.Concat(a.desc.Fields, a.spec.Key)
	a.reader = decode.NewReader(a.fields, record.DefaultMaxDepth)
	a.missing, a.traps = newMissingFields(a.desc.Fields), trapCount{}
	a.table.declare(a.desc.Values, a.desc.StateVersion)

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
