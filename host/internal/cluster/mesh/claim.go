package mesh

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/cluster/mesh/membership"
	"github.com/brume-edge/brume/host/internal/cluster/mesh/replica"
)

// fitness is what decides whether this node would run the pipeline.
type fitness struct {
	// loads says that the copy has a pipeline that is in order here, with this node's variables.
	loads, leaving bool
	// After a failure it is left to the others until retry. rest is how long that was.
	retry   time.Time
	rest    time.Duration
	trouble string
}

func (k *keeper) willing() bool {
	f := &k.fitness
	return !f.leaving && time.Now().After(f.retry) && (f.loads || k.node.listedPack(k.name) != nil)
}

func (k *keeper) setWilling() { k.replica.SetWilling(k.willing()) }

func promiseOf(o membership.Ownership) replica.Promise {
	return replica.Promise{Term: o.Term, Owner: o.Owner}
}

// followCouncil tells the replica the newest decisions, and needs the lock.
func (k *keeper) followCouncil() {
	s := k.node.council.State()
	// The term comes first: an owner that does without a removed member must not have been deposed before that.
	k.replica.Observe(promiseOf(s.Pipelines[k.name]))
	k.replica.SetMembers(slices.DeleteFunc(s.Names(), func(name string) bool { return s.Members[name].Disk == 0 }))
}

// confirm finds out the present term, which a node that has lost its disk must know before it counts.
func (k *keeper) confirm() {
	for k.life.Err() == nil {
		if s, err := k.node.council.Sync(k.life); err == nil {
			k.do(func() { k.replica.Confirm(promiseOf(s.Pipelines[k.name])) })
			return
		}
		chans.Sleep(k.life, k.timeout())
	}
}

// claim asks the council for the next term, and needs the lock.
func (k *keeper) claim() {
	n := k.node
	last := n.council.State().Pipelines[k.name]
	if k.claiming || last.Term > k.replica.Promise().Term {
		return
	}
	k.claiming = true
	k.running.Go(func() {
		ctx, cancel := context.WithTimeout(k.life, k.timeout())
		defer cancel()
		got, err := n.council.Claim(ctx, k.name, last.Term, n.cfg.Name, n.cfg.AckReplicas)
		if refusal, ok := errors.AsType[membership.InvalidChange](err); ok {
			k.log.Error("cannot take the pipeline", "error", refusal)
			chans.Sleep(k.life, maxRest*k.timeout())
		}
		k.do(func() {
			k.claiming = false
			if k.followCouncil(); err == nil && k.replica.Lead(got.Term) {
				k.log.Info("taking the pipeline", "term", got.Term)
			}
		})
	})
}

// heir reports whether a peer in reach would run the pipeline. It needs the lock.
func (k *keeper) heir() bool {
	for _, p := range k.node.link.Peers() {
		if s, _ := k.replica.Peer(p.Name); p.Reachable && s.Willing {
			return true
		}
	}
	return false
}

// handOver resigns, and stays a moment: the next owner may need this node's vote, promise and copy.
func (k *keeper) handOver() {
	owned := false
	k.do(func() {
		owned, k.fitness.leaving = k.replica.Role() != replica.Follower, true
		k.setWilling()
		k.replica.Resign()
	})
	for limit := time.Now().Add(3 * k.timeout()); owned && time.Now().Before(limit); time.Sleep(k.timeout() / 100) {
		open := k.do(func() {
			next := k.replica.Promise().Owner
			if s, _ := k.replica.Peer(next); s.Role == replica.Owner {
				k.log.Info("handed over to " + next)
				owned = false
			}
			owned = owned && k.heir()
		})
		owned = owned && open
	}
}
