package membership

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/hashicorp/raft"
)

var errNotReady = errors.New("the leader has not caught up yet")

// decide carries out a command as the leader.
func (ms *Membership) decide(ctx context.Context, cmd command) outcome {
	if term := ms.readyTerm.Load(); term == 0 || term != ms.raft.CurrentTerm() {
		return outcome{err: errNotReady}
	}
	switch cmd.op {
	case opRead:
		if err := wait(ctx, ms.raft.VerifyLeader()); err != nil {
			return outcome{err: err}
		}
		return ms.fsm.current()
	case opClaim:
		return ms.apply(ctx, cmd)
	}
	ms.votersMu.Lock()
	defer ms.votersMu.Unlock()
	// If this stops half way, the next round of maintain finishes it.
	ms.votersStale.Store(true)
	if cmd.op == opRemove {
		if err := ms.removeVoter(ctx, cmd.name); err != nil {
			return outcome{err: err}
		}
	}
	out := ms.apply(ctx, cmd)
	if out.err == nil {
		out.err = ms.setVoters(ctx, out.state.Members)
	}
	return out
}

func (ms *Membership) apply(ctx context.Context, cmd command) outcome {
	done := ms.raft.Apply(cmd.encode(), ms.opts.Timeout)
	if err := wait(ctx, done); err != nil {
		return outcome{err: err}
	}
	return done.Response().(outcome)
}

// removeVoter takes a member's vote away, which has to happen before the link disconnects it.
func (ms *Membership) removeVoter(ctx context.Context, name string) error {
	rest := clone(ms.fsm.current().state.Members)
	delete(rest, name)
	if name == ms.name {
		return errors.Join(wait(ctx, ms.raft.LeadershipTransfer()), raft.ErrNotLeader)
	}
	if !ms.majorityOf(rest) {
		return invalid("without %s, too few nodes would be in reach to decide anything; "+
			"first remove those that are gone for good", name)
	}
	return ms.setVoters(ctx, rest)
}

// voterIDs returns Raft's latest configuration.
func (ms *Membership) voterIDs() (ids []raft.ServerID) {
	for _, server := range ms.raft.GetConfiguration().Configuration().Servers {
		ids = append(ids, server.ID)
	}
	return ids
}

// setVoters makes Raft's voters those members that have joined, one change at a time.
func (ms *Membership) setVoters(ctx context.Context, members map[string]Member) error {
	voters := ms.voterIDs()
	for _, id := range voters {
		if name, disk := parseServerID(id); members[name].Disk != disk {
			if err := wait(ctx, ms.raft.RemoveServer(id, 0, ms.opts.Timeout)); err != nil {
				return err
			}
		}
	}
	for name, m := range members {
		if id := serverID(name, m.Disk); m.Disk != 0 && !slices.Contains(voters, id) {
			if err := wait(ctx, ms.raft.AddVoter(id, raft.ServerAddress(id), 0, ms.opts.Timeout)); err != nil {
				return err
			}
		}
	}
	return nil
}

// maintain does what must follow an election or a change of members, and retries until it is done.
func (ms *Membership) maintain() {
	saved := ms.fsm.current().state.Members
	for ms.ctx.Err() == nil {
		changed := ms.Changed()
		if ms.raft.State() == raft.Leader {
			if err := ms.prepareLeader(); err != nil {
				ms.opts.Log.Debug("the leader will try again", "error", err)
			}
		}
		// At a start Raft applies only its snapshot, and the link has to know the members before there is a leader.
		members := ms.fsm.current().state.Members
		if !maps.Equal(members, saved) && wait(ms.ctx, ms.raft.Snapshot()) == nil {
			saved = members
		}
		select {
		case <-ms.ctx.Done():
		case <-changed:
		case <-time.After(ms.opts.Timeout):
		}
	}
}

// prepareLeader applies all earlier entries, records the members of a new mesh, and brings the voters up to date.
func (ms *Membership) prepareLeader() error {
	ms.votersMu.Lock()
	defer ms.votersMu.Unlock()
	term := ms.raft.CurrentTerm()
	if ms.readyTerm.Load() == term && !ms.votersStale.Load() {
		return nil
	}
	if err := wait(ms.ctx, ms.raft.Barrier(ms.opts.Timeout)); err != nil {
		return err
	}
	now := ms.fsm.current()
	if now.err == nil && now.state.Index == 0 {
		now = ms.apply(ms.ctx, command{op: opBootstrap, members: ms.firstMembers(), nonce: rand.Uint64()})
	}
	if now.err != nil {
		return now.err
	}
	ms.readyTerm.Store(term)
	err := ms.setVoters(ms.ctx, now.state.Members)
	ms.votersStale.Store(err != nil)
	return err
}

// founders returns Raft's first voters as members.
func (ms *Membership) firstMembers() map[string]Member {
	members := map[string]Member{}
	for _, id := range ms.voterIDs() {
		name, disk := parseServerID(id)
		members[name] = Member{Address: ms.opts.Peers[name], Disk: disk}
	}
	members[ms.name] = Member{Address: ms.opts.Address, Disk: ms.disk.id}
	return members
}

// wait is f.Error with a context. Raft leaves some futures unanswered when it shuts down.
func wait(ctx context.Context, f raft.Future) error {
	done := make(chan error, 1)
	go func() { done <- f.Error() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
