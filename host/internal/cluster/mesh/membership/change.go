package membership

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/base/suggest"
	"github.com/brume-edge/brume/host/internal/cluster/mesh/certs"
	"github.com/brume-edge/brume/host/internal/cluster/mesh/config"
)

// ErrNoMajority wraps the error of a call whose context ended before a
// leader answered. The change may still have been made, or be made later.
var ErrNoMajority = errors.New("no majority of the mesh answered")

// ErrNoLeader takes the place of ErrNoMajority when a change of members runs out of time with a majority in reach.
var ErrNoLeader = errors.New("a majority of the mesh is in reach, but keeps no leader for long enough to decide")

// A change of members gives up after this many timeouts without a majority in reach, and after this many in all.
// The second allows for several elections, each of which may take ten timeouts on slow machines; see pace.
const majorityPatience, changePatience = 10, 100

// Claim makes owner the owner of a pipeline under the term after expect, if expect is still its
// term; that is 0 for a new pipeline. Otherwise the error is ErrConflict, and the result is the ownership
// that stands. It works from any node and keeps trying until ctx ends.
func (c *Membership) Claim(
	ctx context.Context, pipeline string, expect uint64, owner string, ackReplicas int,
) (Ownership, error) {
	claim := Ownership{Owner: owner, Term: expect + 1, AckReplicas: ackReplicas}
	s, err := c.submit(ctx, command{op: opClaim, name: pipeline, ownership: claim, ticket: rand.Uint64()})
	return s.Pipelines[pipeline], err
}

// Sync returns a state that holds every decision made before the call. It writes nothing to disk.
func (c *Membership) Sync(ctx context.Context) (State, error) {
	return c.submit(ctx, command{op: opRead})
}

// Add admits a node, or changes its address. It gets its vote when it first calls in.
func (c *Membership) Add(ctx context.Context, name, address string) error {
	if err := errors.Join(certs.CheckName(name), config.CheckAddress(address)); err != nil {
		return InvalidChange(err.Error())
	}
	return c.changeMembers(ctx, func(ctx context.Context) error {
		_, err := c.submit(ctx, command{op: opAdd, name: name, members: map[string]Member{name: {Address: address}}})
		return err
	})
}

// Remove shuts another node out, unless too few of the rest are in reach to carry on. What it owns is left for others
// to claim.
func (c *Membership) Remove(ctx context.Context, name string) error {
	return c.changeMembers(ctx, func(ctx context.Context) error { return c.remove(ctx, name) })
}

func (c *Membership) remove(ctx context.Context, name string) error {
	s, err := c.Sync(ctx)
	if _, known := s.Members[name]; err == nil && !known {
		err = refuse("%q is not a member%s", name, suggest.Hint(name, s.Names()))
	} else if name == c.name {
		// It would be shut out before it heard the answer.
		err = refuse("%s cannot remove itself; ask another node", name)
	}
	if err == nil {
		_, err = c.submit(ctx, command{op: opRemove, name: name})
	}
	return err
}

// changeMembers runs change, and waits out elections for as long as a majority is in reach.
func (c *Membership) changeMembers(ctx context.Context, change func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, changePatience*c.opts.Timeout)
	defer cancel()
	go func() {
		defer cancel()
		for seen := time.Now(); chans.Sleep(ctx, c.opts.Timeout/10); {
			if c.Majority() {
				seen = time.Now()
			} else if time.Since(seen) > majorityPatience*c.opts.Timeout {
				return
			}
		}
	}()
	err := change(ctx)
	if errors.Is(err, ErrNoMajority) && errors.Is(err, context.DeadlineExceeded) && c.Majority() {
		return ErrNoLeader
	}
	return err
}

// submit brings a command to whoever leads, until there is an answer.
func (c *Membership) submit(ctx context.Context, cmd command) (State, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()
	for {
		changed := c.Changed()
		if leader := c.Leader(); leader != "" {
			if out := c.attempt(ctx, leader, cmd); final(out.err) {
				return out.state, out.err
			}
		}
		select {
		case <-ctx.Done():
			return State{}, fmt.Errorf("%w: %w", ErrNoMajority, ctx.Err())
		case <-changed:
		case <-time.After(c.opts.Timeout / 10):
		}
	}
}

// attempt gives up as soon as the leader is replaced, since a frozen one would never answer.
func (c *Membership) attempt(ctx context.Context, leader string, cmd command) outcome {
	if leader == c.name {
		return c.decide(ctx, cmd)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer cancel()
		for changed := c.Changed(); ctx.Err() == nil &&
			(c.Leader() == leader || c.Leader() == ""); changed = c.Changed() {
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
	}()
	return c.call(ctx, leader, cmd.encode()).outcome
}

// final reports whether asking again would be of no use.
func final(err error) bool {
	_, refused := errors.AsType[InvalidChange](err)
	return err == nil || refused || errors.Is(err, ErrConflict)
}
