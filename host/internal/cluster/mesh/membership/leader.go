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
func (c *Membership) decide(ctx context.Context, cmd command) outcome {
	if term := c.ready.Load(); term == 0 || term != c.raft.CurrentTerm() {
		return outcome{err: errNotReady}
	}
	switch cmd.op {
	case opRead:
		if err := wait(ctx, c.raft.VerifyLeader()); err != nil {
			return outcome{err: err}
		}
		return c.machine.current()
	case opClaim:
		return c.apply(ctx, cmd)
	}
	c.voters.Lock()
	defer c.voters.Unlock()
	// Should this end half done, the next round of keepHouse puts it right.
	c.untidy.Store(true)
	if cmd.op == opRemove {
		if err := c.dismiss(ctx, cmd.name); err != nil {
			return outcome{err: err}
		}
	}
	out := c.apply(ctx, cmd)
	if out.err == nil {
		out.err = c.setVoters(ctx, out.state.Members)
	}
	return out
}

func (c *Membership) apply(ctx context.Context, cmd command) outcome {
	done := c.raft.Apply(cmd.encode(), c.opts.Timeout)
	if err := wait(ctx, done); err != nil {
		return outcome{err: err}
	}
	return done.Response().(outcome)
}

// dismiss takes a member's vote, which has to come before the link shuts it out.
func (c *Membership) dismiss(ctx context.Context, name string) error {
	rest := clone(c.machine.current().state.Members)
	delete(rest, name)
	if name == c.name {
		return errors.Join(wait(ctx, c.raft.LeadershipTransfer()), raft.ErrNotLeader)
	}
	if !c.majorityOf(rest) {
		return refuse("without %s, too few nodes would be in reach to decide anything; "+
			"first remove those that are gone for good", name)
	}
	return c.setVoters(ctx, rest)
}

// voterIDs returns Raft's latest configuration.
func (c *Membership) voterIDs() (ids []raft.ServerID) {
	for _, server := range c.raft.GetConfiguration().Configuration().Servers {
		ids = append(ids, server.ID)
	}
	return ids
}

// setVoters makes Raft's voters those members that have joined, one change at a time.
func (c *Membership) setVoters(ctx context.Context, members map[string]Member) error {
	voters := c.voterIDs()
	for _, id := range voters {
		if name, disk := unseat(id); members[name].Disk != disk {
			if err := wait(ctx, c.raft.RemoveServer(id, 0, c.opts.Timeout)); err != nil {
				return err
			}
		}
	}
	for name, m := range members {
		if id := seat(name, m.Disk); m.Disk != 0 && !slices.Contains(voters, id) {
			if err := wait(ctx, c.raft.AddVoter(id, raft.ServerAddress(id), 0, c.opts.Timeout)); err != nil {
				return err
			}
		}
	}
	return nil
}

// keepHouse does what follows from an election or a change of members, and tries again until it is done.
func (c *Membership) keepHouse() {
	saved := c.machine.current().state.Members
	for c.life.Err() == nil {
		changed := c.Changed()
		if c.raft.State() == raft.Leader {
			if err := c.takeOffice(); err != nil {
				c.opts.Log.Debug("the leader will try again", "error", err)
			}
		}
		// At a start Raft applies only its snapshot, and the link has to know the members before there is a leader.
		if members := c.machine.current().state.Members; !maps.Equal(members, saved) &&
			wait(c.life, c.raft.Snapshot()) == nil {
			saved = members
		}
		select {
		case <-c.life.Done():
		case <-changed:
		case <-time.After(c.opts.Timeout):
		}
	}
}

func (c *Membership) takeOffice() error {
	c.voters.Lock()
	defer c.voters.Unlock()
	term := c.raft.CurrentTerm()
	if c.ready.Load() == term && !c.untidy.Load() {
		return nil
	}
	if err := wait(c.life, c.raft.Barrier(c.opts.Timeout)); err != nil {
		return err
	}
	now := c.machine.current()
	if now.err == nil && now.state.Index == 0 {
		now = c.apply(c.life, command{op: opFound, members: c.founders(), ticket: rand.Uint64()})
	}
	if now.err != nil {
		return now.err
	}
	c.ready.Store(term)
	err := c.setVoters(c.life, now.state.Members)
	c.untidy.Store(err != nil)
	return err
}

// founders returns Raft's first voters as members.
func (c *Membership) founders() map[string]Member {
	members := map[string]Member{}
	for _, id := range c.voterIDs() {
		name, disk := unseat(id)
		members[name] = Member{Address: c.opts.Peers[name], Disk: disk}
	}
	members[c.name] = Member{Address: c.opts.Address, Disk: c.disk.id}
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
