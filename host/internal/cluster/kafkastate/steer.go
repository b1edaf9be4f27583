package kafkastate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/brume-edge/brume/host/internal/connector/kafka"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/runtime/engine"
	"github.com/brume-edge/brume/host/internal/runtime/runner"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// The methods in this file stand in for those of one runner.Runner. Any goroutine may call them.

func (h *Runner) live() (all []*liveTask) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.liveLocked()
}

func (h *Runner) liveLocked() (all []*liveTask) {
	for _, t := range h.tasks {
		if t == nil {
			continue
		}
		if live := t.live.Load(); live != nil {
			all = append(all, live)
		}
	}
	return all
}

// retire keeps the counts of a task that has ended. It keeps the error too, or the host would look healthy until its
// next heartbeat failed.
func (h *Runner) retire(t *task, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err != nil {
		t.lastError = err.Error()
	}
	h.earlier = h.earlier.Plus(t.live.Swap(nil).Status().Counts())
}

// Status adds up the tasks of this host.
func (h *Runner) Status() runner.Status {
	h.mu.Lock()
	sum, live, lastError := h.earlier.Plus(runner.Blank(h.cfg.Spec)), h.liveLocked(), h.lastError
	joined := h.plan.Tasks != nil
	for _, t := range h.tasks {
		if t != nil {
			lastError = cmp.Or(lastError, t.lastError)
		}
	}
	h.mu.Unlock()
	for _, t := range live {
		sum = sum.Plus(t.Status())
	}
	for i := range sum.Inputs {
		in := &sum.Inputs[i]
		in.LastError = cmp.Or(lastError, in.LastError)
		in.Connected = joined && in.LastError == ""
	}
	for i := range sum.Outputs {
		sum.Outputs[i].Connected = joined && sum.Outputs[i].LastError == ""
	}
	sum.Elapsed, sum.Paused = time.Since(h.started), h.gate.closed() != nil
	return sum
}

// Latencies has, for each percentile, that of the slowest task.
func (h *Runner) Latencies() runner.Latencies {
	sum := runner.BlankLatencies(h.cfg.Spec)
	for _, t := range h.live() {
		sum.Add(t.Latencies())
	}
	return sum
}

// Failures returns the recent ones of each task, oldest first.
func (h *Runner) Failures() (all []runner.Failure) {
	for _, t := range h.live() {
		all = append(all, t.Failures()...)
	}
	slices.SortStableFunc(all, func(a, b runner.Failure) int { return a.At.Compare(b.At) })
	return all[max(0, len(all)-runner.MaxFailures):]
}

// Stores returns what the tasks of this host have committed. One fails once its task has gone.
func (h *Runner) Stores() (all []store.Reader) {
	for _, t := range h.live() {
		all = append(all, t.store)
	}
	return all
}

// Commit returns once all that the tasks have done is stored.
func (h *Runner) Commit(ctx context.Context) error {
	for _, t := range h.live() {
		if err := t.Commit(ctx); err != nil && !errors.Is(err, runner.ErrStopped) {
			return err
		}
	}
	return ctx.Err()
}

// SetPaused stops or resumes reading the inputs, on this host.
func (h *Runner) SetPaused(_ context.Context, paused bool) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.stopped {
		return runner.ErrStopped
	}
	h.gate.set(paused)
	return nil
}

// ErrNotInFile refuses a change that would hold for one host alone.
var ErrNotInFile = errors.New(
	`with store = "kafka" every host runs the pipeline as its file says; change the file, and reload it on each host`)

// Steer always refuses.
func (h *Runner) Steer(context.Context, func(*engine.Engine, runner.Save)) error { return ErrNotInFile }

// Accepts checks that another version of the pipeline could run on the state of this host's tasks.
func (h *Runner) Accepts(ctx context.Context, parts Parts, topology *Topology) error {
	live := h.live()
	if len(live) > 0 && !slices.Equal(topology.Topics, h.cfg.Topology.Topics) {
		return nil // Their partitions have not been counted, so the next version must check for itself.
	}
	for _, t := range live {
		if _, _, err := h.admit(ctx, parts, topology, t.number, t.store); err != nil {
			return err
		}
	}
	return nil
}

// An ElsewhereError says where a key's state is.
type ElsewhereError struct {
	Partition int
	// Owner is zero while the partition is changing hands.
	Owner Peer
}

func (e *ElsewhereError) Error() string {
	switch {
	case e.Owner.ID == "":
		return fmt.Sprintf("the key is in partition %d, which is changing hands; try again in a moment", e.Partition)
	case e.Owner.URL == "":
		return fmt.Sprintf("the key is in partition %d, on the host %s, which has no API; start that with --listen",
			e.Partition, e.Owner.Name)
	}
	return fmt.Sprintf("the key is in partition %d, on the host %s; ask %s", e.Partition, e.Owner.Name, e.Owner.URL)
}

// KeyEntries is engine.KeyEntries. For a key that belongs to another host, its error is an *ElsewhereError.
func (h *Runner) KeyEntries(ctx context.Context, actor int, key []byte, limit int) ([]store.Change, error) {
	live := h.live()
	for _, t := range live {
		if entries, err := t.KeyEntries(ctx, actor, key, limit); len(entries) > 0 ||
			err != nil && !errors.Is(err, runner.ErrStopped) {
			return entries, err
		}
	}
	topics, keyed := h.cfg.Topology.Homes[h.cfg.Spec.Actors[actor].Name]
	if !keyed {
		return nil, nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.plan.Tasks == nil {
		return nil, errNoPlan
	}
	rule, count := kafka.Murmur2, len(h.tasks)
	if topics != nil {
		var known bool
		if rule, known = h.client.Rule(topics[0]); !known {
			return nil, errUnknownRule
		}
		count = h.client.Partitions[topics[0]]
	}
	where := &ElsewhereError{Partition: rule.Partition(key, count)}
	if slices.ContainsFunc(live, func(t *liveTask) bool { return t.number == where.Partition }) {
		return nil, nil
	}
	if owner := h.plan.Tasks[where.Partition].Owner; owner != nobody && !h.plan.is(owner, h.me.ID) {
		where.Owner = h.plan.Peers[owner]
	}
	return nil, where
}

// ErrNotHere says that this host has no state for a key, and cannot tell which would.
var ErrNotHere = errors.New("the key is not on this host")

var (
	errNoPlan      = fmt.Errorf("%w, which has not joined its group yet; try again in a moment", ErrNotHere)
	errUnknownRule = fmt.Errorf("%w, and the topic's producers place keys by a rule of their own; ask each host",
		ErrNotHere)
)

// Tap sees the records of the tasks that this host has now, until ctx ends or they all have.
func (h *Runner) Tap(ctx context.Context, tap *engine.Tap, started func()) error {
	var turn sync.Mutex
	see := func(port string, rec *record.Record) {
		turn.Lock()
		defer turn.Unlock()
		tap.See(port, rec)
	}
	var starting, running sync.WaitGroup
	for _, t := range h.live() {
		starting.Add(1)
		begun := sync.OnceFunc(starting.Done)
		running.Go(func() {
			defer begun()
			_ = t.Tap(ctx, &engine.Tap{Node: tap.Node, See: see}, begun) // A task that stops leaves the others.
		})
	}
	starting.Wait()
	started()
	running.Wait()
	return nil
}

// A Partition says who has a task.
type Partition struct {
	// Owner is zero while it is changing hands.
	Owner     Peer
	Followers []Peer
	// Here says that the owner is this host.
	Here bool
}

// Partitions is nil while the host is not in its group.
func (h *Runner) Partitions() (all []Partition) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, d := range h.plan.Tasks {
		var p Partition
		if d.Owner != nobody {
			p.Owner, p.Here = h.plan.Peers[d.Owner], h.plan.is(d.Owner, h.me.ID)
		}
		for _, host := range d.Followers {
			p.Followers = append(p.Followers, h.plan.Peers[host])
		}
		all = append(all, p)
	}
	return all
}
