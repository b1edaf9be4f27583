package kafkastate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/connector/kafka"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// maxBeat is the longest time between heartbeats, and so about how long a host takes to hear of a rebalance.
const maxBeat = 500 * time.Millisecond

// serve keeps the host in its group, and its tasks as the plan says. Tasks start only just after the
// group has confirmed the plan, so that a host which has been replaced does not fence its successor.
func (h *Runner) serve(ctx context.Context, member *kafka.Member) error {
	beat := min(maxBeat, h.cfg.Spec.State.SessionTimeout/6)
	for join, heard := true, time.Now(); ; {
		var err error
		seated := member.Seated()
		if join = join || h.hasNews(); join {
			err = h.join(ctx, member)
		} else {
			err = member.Heartbeat(ctx)
		}
		switch {
		case ctx.Err() != nil:
			return nil
		case err == nil:
			// One that takes the seat of an earlier run is given that run's plan, and must then be heard.
			if join, heard = !seated, time.Now(); !join {
				h.clearTrouble()
			}
			if err := h.settle(ctx); err != nil {
				return err
			}
		case errors.Is(err, kafka.ErrExpelled):
			h.log.Warn("giving up this host's partitions, and joining again", "cause", err)
			h.setPlan(plan{})
			_ = h.stopAll() // They have been fenced, or are about to be.
			fallthrough
		case errors.Is(err, kafka.ErrRebalance):
			join = true
			continue
		case lasting(err):
			return err
		default:
			if h.complain(ctx, "cannot reach the group", err); time.Since(heard) > h.cfg.Spec.State.SessionTimeout {
				h.standDown()
			}
		}
		if !sleep(ctx, beat, h.news) {
			return nil
		}
	}
}

func (h *Runner) join(ctx context.Context, member *kafka.Member) error {
	tasks, next := len(h.tasks), h.report()
	h.reported.Round++
	next.Round = h.reported.Round
	data, err := member.Join(ctx, encodeNote(next), func(notes [][]byte) (_ []byte, owned [][]int, err error) {
		reports := make([]report, len(notes))
		for i, note := range notes {
			if reports[i], err = decodeNote[report](note, tasks); err != nil {
				return nil, nil, err
			}
		}
		p := assign(reports, tasks, h.cfg.Spec.State.Standbys)
		for _, r := range reports {
			owned = append(owned, p.tasksOf(r.ID, owning))
		}
		return encodeNote(p), owned, nil
	})
	if err != nil {
		return err
	}
	p, err := decodeNote[plan](data, tasks)
	if err != nil {
		return err
	}
	owned, followed := p.tasksOf(h.me.ID, owning), p.tasksOf(h.me.ID, following)
	if len(p.Peers) != len(h.plan.Peers) || !slices.Equal(owned, h.plan.tasksOf(h.me.ID, owning)) ||
		!slices.Equal(followed, h.plan.tasksOf(h.me.ID, following)) {
		h.log.Info(fmt.Sprintf("%s has %d of %d partitions", h.me.Name, len(owned), tasks), "owns", fmt.Sprint(owned),
			"follows", fmt.Sprint(followed), "hosts", len(p.Peers))
	}
	h.reported = next
	h.setPlan(p)
	return nil
}

func (h *Runner) setPlan(p plan) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.plan = p
}

func (h *Runner) clearTrouble() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.trouble = ""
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

// holds reports whether no other host may have a task yet.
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

// hasNews reports whether the plan is waiting for this host: to have let go of all that it must, or to be warm for a
// task.
func (h *Runner) hasNews() bool {
	revoked := slices.DeleteFunc(slices.Clone(h.reported.Owned), func(number int) bool {
		return h.plan.role(number, h.me.ID) == owning
	})
	if len(revoked) > 0 {
		return !slices.ContainsFunc(revoked, h.holds)
	}
	return slices.ContainsFunc(h.tasks, func(t *task) bool {
		return t != nil && t.warm.Load() && h.reported.Warmth[t.number] != warm &&
			h.plan.is(h.plan.Tasks[t.number].Heir, h.me.ID)
	})
}

// settle stops and starts tasks to match the plan. It fails if one that this host still has met a lasting error.
func (h *Runner) settle(ctx context.Context) error {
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
		case t != nil && t.err != nil && !t.stopping && !errors.As(t.err, new(kafka.Interruption)):
			h.setTask(number, nil)
			return t.blame()
		case t != nil && t.err != nil && !t.stopping:
			// It starts again after the next heartbeat, which will have been sent after it failed.
			h.complain(ctx, fmt.Sprintf("partition %d was interrupted", number), t.err)
		case want != idle:
			next = h.start(number, want)
		}
		h.setTask(number, next)
	}
	return nil
}

// standDown stops the tasks that other hosts may have by now. Kafka's fence does not keep
// them from delivering their outboxes elsewhere, or from answering queries with old state.
func (h *Runner) standDown() {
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
		if <-t.done; t.err != nil && !errors.As(t.err, new(kafka.Interruption)) {
			err = cmp.Or(err, t.blame())
		}
		h.setTask(number, nil)
	}
	return err
}
