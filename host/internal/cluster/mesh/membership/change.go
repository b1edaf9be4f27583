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

// A change of members gives up after majorityTimeouts without a majority in reach, and after changeTimeouts in all.
// That allows for several elections, which may take ten timeouts each; see adaptElections.
const majorityTimeouts, changeTimeouts = 10, 100

// Claim gives a pipeline to owner for the term expect+1, if its term is still expect, which is 0 for a new pipeline.
// Otherwise it returns the present ownership and ErrConflict. Any member may call it, and it keeps trying until ctx
// ends.
func (ms *Membership) Claim(
	ctx context.Context, pipeline string, expect uint64, owner string, ackReplicas int,
) (Ownership, error) {
	claim := Ownership{Owner: owner, Term: expect + 1, AckReplicas: ackReplicas}
	s, err := ms.submit(ctx, command{op: opClaim, name: pipeline, ownership: claim, nonce: rand.Uint64()})
	return s.Pipelines[pipeline], err
}

// Sync returns a state that holds every decision made before the call. It writes nothing to disk.
func (ms *Membership) Sync(ctx context.Context) (State, error) {
	return ms.submit(ctx, command{op: opRead})
}

// Add admits a member, or changes its address. It gets its vote when it first connects.
func (ms *Membership) Add(ctx context.Context, name, address string) error {
	if err := errors.Join(certs.CheckName(name), config.CheckAddress(address)); err != nil {
		return InvalidChange(err.Error())
	}
	return ms.changeMembers(ctx, func(ctx context.Context) error {
		_, err := ms.submit(ctx, command{op: opAdd, name: name, members: map[string]Member{name: {Address: address}}})
		return err
	})
}

// Remove removes another member, unless too few of the rest are in reach to carry on. Its pipelines are left for others
// to claim.
func (ms *Membership) Remove(ctx context.Context, name string) error {
	return ms.changeMembers(ctx, func(ctx context.Context) error { return ms.remove(ctx, name) })
}

func (ms *Membership) remove(ctx context.Context, name string) error {
	s, err := ms.Sync(ctx)
	if _, known := s.Members[name]; err == nil && !known {
		err = invalid("%q is not a member%s", name, suggest.Hint(name, s.Names()))
	} else if name == ms.name {
		// It would be shut out before it heard the answer.
		err = invalid("%s cannot remove itself; ask another node", name)
	}
	if err == nil {
		_, err = ms.submit(ctx, command{op: opRemove, name: name})
	}
	return err
}

// changeMembers runs change, and waits out elections for as long as a majority is in reach.
func (ms *Membership) changeMembers(ctx context.Context, change func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, changeTimeouts*ms.opts.Timeout)
	defer cancel()
	go func() {
		defer cancel()
		for seen := time.Now(); chans.Sleep(ctx, ms.opts.Timeout/10); {
			if ms.Majority() {
				seen = time.Now()
			} else if time.Since(seen) > majorityTimeouts*ms.opts.Timeout {
				return
			}
		}
	}()
	err := change(ctx)
	if errors.Is(err, ErrNoMajority) && errors.Is(err, context.DeadlineExceeded) && ms.Majority() {
		return ErrNoLeader
	}
	return err
}

// submit brings a command to whoever leads, until there is an answer.
func (ms *Membership) submit(ctx context.Context, cmd command) (State, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(ms.ctx, cancel)()
	for {
		changed := ms.Changed()
		if leader := ms.Leader(); leader != "" {
			if out := ms.attempt(ctx, leader, cmd); isFinal(out.err) {
				return out.state, out.err
			}
		}
		select {
		case <-ctx.Done():
			return State{}, fmt.Errorf("%w: %w", ErrNoMajority, ctx.Err())
		case <-changed:
		case <-time.After(ms.opts.Timeout / 10):
		}
	}
}

// attempt gives up as soon as the leader is replaced, since a frozen one would never answer.
func (ms *Membership) attempt(ctx context.Context, leader string, cmd command) outcome {
	if leader == ms.name {
		return ms.decide(ctx, cmd)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer cancel()
		for ctx.Err() == nil {
			changed := ms.Changed()
			if now := ms.Leader(); now != leader && now != "" {
				return
			}
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
	}()
	return ms.call(ctx, leader, cmd.encode()).outcome
}

// isFinal reports whether asking again would give the same answer.
func isFinal(err error) bool {
	_, refused := errors.AsType[InvalidChange](err)
	return err == nil || refused || errors.Is(err, ErrConflict)
}
