package kafkastate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/cluster/kafkastate/changelog"
	"github.com/brume-edge/brume/host/internal/connector/kafka"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/state/store"
)

const (
	// protocol names the kind of assignment, and so keeps other consumers out of a pipeline's group.
	protocol = "brume-tasks"
	// maxHeartbeat is the longest time between heartbeats, and so about how long a host takes to hear of a rebalance.
	maxHeartbeat = 500 * time.Millisecond
)

// A membership is the host's place in its group. It belongs to the goroutine of Run.
type membership struct {
	*kafka.Member
	// sent is the report of the last join, and plans counts those received since the member was new to the group.
	sent  report
	plans int
	// joining is set from a rebalance's start until its plan comes, and failing from an error until then.
	joining, failing bool
}

// join replaces the host's member with a new one.
func (h *Runner) join() error {
	session, tasks, standbys := h.cfg.Spec.State.SessionTimeout, len(h.tasks), h.cfg.Spec.State.Standbys
	member, err := h.client.Join(kafka.MemberConfig{
		Group: h.client.Group(), Instance: h.me.ID, Protocol: protocol, Topics: h.cfg.Topology.Topics,
		Session: session, Rebalance: 2 * session, Heartbeat: min(maxHeartbeat, session/6), Reports: true,
		Assign: func(messages [][]byte) (_ []byte, owned [][]int, err error) {
			reports := make([]report, len(messages))
			for i, message := range messages {
				if reports[i], err = decodeMessage[report](message, tasks); err != nil {
					return nil, nil, err
				}
			}
			p := assign(reports, tasks, standbys)
			for _, r := range reports {
				owned = append(owned, p.tasksOf(r.ID, owning))
			}
			return encodeMessage(p), owned, nil
		},
	})
	if err != nil {
		return err
	}
	if h.member.Member != nil {
		h.member.Close()
	}
	h.member = membership{Member: member, sent: h.member.sent}
	return nil
}

// serve keeps the host in its group, and its tasks as the plan says.
func (h *Runner) serve(ctx context.Context) (err error) {
	for tick := time.Tick(h.member.Heartbeat); err == nil; {
		select {
		case event := <-h.member.Events():
			err = h.handle(ctx, event)
		case <-tick:
			err = h.review(ctx)
		case <-h.taskStopped:
			err = h.review(ctx)
		case <-ctx.Done():
			return nil
		}
	}
	return err
}

func (h *Runner) handle(ctx context.Context, event kafka.GroupEvent) error {
	m := &h.member
	switch err := event.Err; {
	case event.Report != nil:
		round := m.sent.Round + 1
		m.sent, m.joining = h.report(), true
		m.sent.Round = round
		event.Report <- encodeMessage(m.sent)
	case err == nil:
		m.plans, m.joining, m.failing = m.plans+1, false, false
		return h.adopt(ctx, event.Plan)
	case errors.Is(err, kafka.ErrExpelled):
		h.log.Warn("giving up this host's partitions, and joining again", "cause", err)
		m.plans, m.joining = 0, true
		h.giveUp()
	case errors.Is(err, kafka.ErrReplaced) && h.cfg.Spec.State.Host == "":
		return h.renew()
	case errors.Is(err, kafka.ErrReplaced):
		m.Close() // There is no place to leave.
		m.Member = nil
		return stream.Fatal(fmt.Errorf("%w as host %q in group %s; give each its own host under [state]",
			err, h.me.ID, h.client.Group()))
	case errors.Is(err, kerr.FencedInstanceID):
		// An earlier try of its own has arrived late, or a new coordinator knows only the last run's member.
		return h.join()
	case errors.Is(err, kerr.InconsistentGroupProtocol):
		return stream.Fatal(fmt.Errorf("group %s is in use by %s; stop that, or give this pipeline another name",
			m.Group, m.Holder(ctx)))
	case errors.Is(err, kerr.InvalidSessionTimeout):
		return stream.Fatal(fmt.Errorf("the brokers refuse session_timeout = %q under [state]; "+
			"keep it within their group.min.session.timeout.ms and group.max.session.timeout.ms", m.Session))
	case permanent(err):
		return err
	default:
		m.joining, m.failing = true, true
		h.cannotReach(ctx, err)
	}
	return nil
}

func (h *Runner) cannotReach(ctx context.Context, err error) {
	h.warnRetrying(ctx, "cannot reach the group",
		h.client.Explain(fmt.Errorf("staying in group %s: %w", h.member.Group, err)))
}

// review acts on what has changed since the last plan.
func (h *Runner) review(ctx context.Context) error {
	switch m := &h.member; {
	// A join that goes well may wait longer than a session, for the other hosts.
	case m.Silence() > m.Session && (m.failing || !m.joining):
		if h.stopOwned(); !m.failing {
			h.cannotReach(ctx, errSilent)
		}
	case m.joining:
	// A member that replaces an earlier run is given that run's plan, without its report being read.
	case m.plans == 1 || h.mustReport():
		m.joining = true
		m.Rejoin()
	case m.plans > 0:
		h.clearError()
		return h.reconcile(ctx, sync.OnceValue(func() bool { return m.Confirm(ctx) }))
	}
	return nil
}

var errSilent = errors.New("no answer within session_timeout")

// giveUp stops every task, when other hosts have them or are about to. Their errors are those of being fenced.
func (h *Runner) giveUp() {
	h.setPlan(plan{})
	_ = h.stopAll()
}

func (h *Runner) adopt(ctx context.Context, data []byte) error {
	tasks := len(h.tasks)
	p, err := decodeMessage[plan](data, tasks)
	if err != nil {
		return err
	}
	owned, followed := p.tasksOf(h.me.ID, owning), p.tasksOf(h.me.ID, following)
	if len(p.Peers) != len(h.plan.Peers) || !slices.Equal(owned, h.plan.tasksOf(h.me.ID, owning)) ||
		!slices.Equal(followed, h.plan.tasksOf(h.me.ID, following)) {
		h.log.Info(fmt.Sprintf("%s has %d of %d partitions", h.me.Name, len(owned), tasks), "owns", fmt.Sprint(owned),
			"follows", fmt.Sprint(followed), "hosts", len(p.Peers))
	}
	if h.setPlan(p); h.member.plans > 1 {
		h.clearError()
	}
	return h.reconcile(ctx, func() bool { return true })
}

func (h *Runner) setPlan(p plan) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.plan = p
}

func (h *Runner) clearError() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lastError = ""
}

func (p plan) is(host int, id string) bool { return host != nobody && p.Peers[host].ID == id }

func (p plan) role(task int, id string) role {
	switch {
	case p.Tasks == nil:
		return idle
	case p.is(p.Tasks[task].Owner, id):
		return owning
	case slices.ContainsFunc(p.Tasks[task].Followers, func(host int) bool { return p.is(host, id) }):
		return following
	}
	return idle
}

func (p plan) tasksOf(id string, r role) (tasks []int) {
	for task := range p.Tasks {
		if p.role(task, id) == r {
			tasks = append(tasks, task)
		}
	}
	return tasks
}

// holds reports whether this host owns a task or is still stopping it, so that no other may start it.
func (h *Runner) holds(number int) bool {
	t := h.tasks[number]
	return h.plan.role(number, h.me.ID) == owning || t != nil && t.role == owning && !chans.Closed(t.done)
}

func (h *Runner) report() report {
	r := report{Peer: h.me, Warmth: make([]warmth, len(h.tasks))}
	for number, t := range h.tasks {
		switch {
		case h.holds(number):
			if r.Owned = append(r.Owned, number); h.plan.role(number, h.me.ID) != owning {
				r.Leaving = append(r.Leaving, number)
			}
		case t != nil && t.warm.Load():
			r.Warmth[number] = warm
		case t != nil && t.role == following:
			r.Warmth[number] = warming
		case store.Exists(h.cacheDir(number)):
			r.Warmth[number] = cached
		}
	}
	return r
}

// mustReport says whether the plan is waiting for this host: it has stopped all that was revoked, or is warm for a task
// that it is to take over.
func (h *Runner) mustReport() bool {
	revoked := slices.DeleteFunc(slices.Clone(h.member.sent.Owned), func(number int) bool {
		return h.plan.role(number, h.me.ID) == owning
	})
	if len(revoked) > 0 {
		return !slices.ContainsFunc(revoked, h.holds)
	}
	return slices.ContainsFunc(h.tasks, func(t *task) bool {
		return t != nil && t.warm.Load() && h.member.sent.Warmth[t.number] != warm &&
			h.plan.is(h.plan.Tasks[t.number].Successor, h.me.ID)
	})
}

// reconcile stops and starts tasks to match the plan. It fails if a task has met a permanent error. A task starts only
// once the group has confirmed the plan, so that a replaced host does not fence its successor.
func (h *Runner) reconcile(ctx context.Context, confirmed func() bool) error {
	for number, t := range h.tasks {
		want := h.plan.role(number, h.me.ID)
		if t != nil && t.role != want {
			t.stop()
		}
		if t != nil && !chans.Closed(t.done) || t == nil && want == idle {
			continue
		}
		var next *task
		switch {
		case t != nil && t.err != nil && !t.stopping && !errors.As(t.err, new(changelog.Interruption)):
			h.setTask(number, nil)
			return t.failure()
		case t != nil && t.err != nil && !t.stopping:
			// It starts again at the next review, whose confirmation is later than its failure.
			h.warnRetrying(ctx, fmt.Sprintf("partition %d was interrupted", number), t.err)
		case want != idle && confirmed():
			next = h.start(number, want)
		}
		h.setTask(number, next)
	}
	return nil
}

// stopOwned stops the tasks that other hosts may have by now. Kafka's fence does not keep
// them from delivering their outboxes elsewhere, or from answering queries with old state.
func (h *Runner) stopOwned() {
	for _, t := range h.tasks {
		if t != nil && t.role == owning {
			t.stop()
		}
	}
}

func (h *Runner) setTask(number int, t *task) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.tasks[number] = t
}

// stopAll returns when every task has ended. An interruption is no failure then: the next owner goes on from the
// changelog.
func (h *Runner) stopAll() (err error) {
	for _, t := range h.tasks {
		if t != nil {
			t.cancel()
		}
	}
	for number, t := range h.tasks {
		if t == nil {
			continue
		}
		if <-t.done; t.err != nil && !errors.As(t.err, new(changelog.Interruption)) {
			err = cmp.Or(err, t.failure())
		}
		h.setTask(number, nil)
	}
	return err
}
