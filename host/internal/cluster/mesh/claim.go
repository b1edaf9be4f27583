package mesh

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/cluster/mesh/membership"
	"github.com/brume-edge/brume/host/internal/cluster/mesh/replica"
)

// eligibility decides whether this member offers to run the pipeline.
type eligibility struct {
	// loads is set if the stored pipeline loads here, with this member's variables.
	loads bool
	// leaving is set once the member is shutting down.
	leaving bool
	// After the pipeline has failed here, the member makes no offer before notBefore.
	notBefore time.Time
	backoff   backoff.BackOff
	lastError string
}

func (rm *replicaManager) eligible() bool {
	e := &rm.eligibility
	return !e.leaving && time.Now().After(e.notBefore) && (e.loads || rm.member.listedPack(rm.name) != nil)
}

func (rm *replicaManager) updateEligible() { rm.replica.SetEligible(rm.eligible()) }

func promiseOf(o membership.Ownership) replica.Promise {
	return replica.Promise{Term: o.Term, Owner: o.Owner}
}

// syncMembership gives the replica the newest term and members. It needs the lock.
func (rm *replicaManager) syncMembership() {
	s := rm.member.membership.State()
	// The term comes first, so that an owner learns that it was deposed before it stops waiting for a removed member.
	rm.replica.Observe(promiseOf(s.Pipelines[rm.name]))
	rm.replica.SetMembers(slices.DeleteFunc(s.Names(), func(name string) bool { return s.Members[name].Disk == 0 }))
}

// confirm finds out the present term, which a member that has lost its disk must know before it counts.
func (rm *replicaManager) confirm() {
	for rm.ctx.Err() == nil {
		if s, err := rm.member.membership.Sync(rm.ctx); err == nil {
			rm.do(func() { rm.replica.Confirm(promiseOf(s.Pipelines[rm.name])) })
			return
		}
		chans.Sleep(rm.ctx, rm.timeout())
	}
}

// claim asks Raft for the next term, in the background. It needs the lock.
func (rm *replicaManager) claim() {
	last := rm.member.membership.State().Pipelines[rm.name]
	if rm.claiming || last.Term > rm.replica.Promise().Term {
		return
	}
	rm.claiming = true
	rm.running.Go(func() {
		ctx, cancel := context.WithTimeout(rm.ctx, rm.timeout())
		defer cancel()
		got, err := rm.member.membership.Claim(ctx, rm.name, last.Term, rm.member.cfg.Name, rm.member.cfg.AckReplicas)
		if invalid, ok := errors.AsType[membership.InvalidChange](err); ok {
			rm.log.Error("cannot take the pipeline", "error", invalid)
			chans.Sleep(rm.ctx, maxBackoff*rm.timeout())
		}
		rm.do(func() {
			rm.claiming = false
			if rm.syncMembership(); err == nil && rm.replica.Lead(got.Term) {
				rm.log.Info("taking the pipeline", "term", got.Term)
			}
		})
	})
}

// hasSuccessor reports whether a peer in reach would run the pipeline. It needs the lock.
func (rm *replicaManager) hasSuccessor() bool {
	for _, p := range rm.member.link.Peers() {
		if s, _ := rm.replica.Peer(p.Name); p.Reachable && s.Eligible {
			return true
		}
	}
	return false
}

// handOver resigns, and waits briefly for the next owner, which may need this member's vote, promise and copy.
func (rm *replicaManager) handOver() {
	owned := false
	rm.do(func() {
		owned, rm.eligibility.leaving = rm.replica.Role() != replica.Follower, true
		rm.updateEligible()
		rm.replica.Resign()
	})
	for limit := time.Now().Add(3 * rm.timeout()); owned && time.Now().Before(limit); time.Sleep(rm.timeout() / 100) {
		open := rm.do(func() {
			next := rm.replica.Promise().Owner
			if s, _ := rm.replica.Peer(next); s.Role == replica.Owner {
				rm.log.Info("handed over to " + next)
				owned = false
			}
			owned = owned && rm.hasSuccessor()
		})
		owned = owned && open
	}
}
