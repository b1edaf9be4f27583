package mesh

import (
	"github.com/brume-edge/brume/host/internal/cluster/mesh/link"
	"github.com/brume-edge/brume/host/internal/cluster/mesh/replica"
)

// Status is the mesh as one node sees it.
type Status struct {
	Name string
	// Leader is Raft's, or empty. Waiting says why the node takes no part in decisions, if it doesn't.
	Leader, Waiting string
	// Peers are the other members: those in reach, nearest first, and then the rest.
	Peers     []link.Peer
	Pipelines []PipelineStatus
}

// An Activity is what a node is doing about a pipeline.
type Activity string

// Only the first two are not an owner's.
const (
	Standby Activity = "standby"
	Broken  Activity = "broken" // its copy cannot be opened or written
	// Waiting is for promises, for the newest copy, or for enough peers to commit with.
	Waiting  Activity = "waiting"
	Running  Activity = "running"
	Finished Activity = "finished"
	Failed   Activity = "failed"
	Retired  Activity = "retired"
)

// PipelineStatus is one pipeline as a node sees it.
type PipelineStatus struct {
	Name string
	// Owner has the Term. Both are zero until a node has claimed the pipeline.
	Owner       string
	Term        uint64
	AckReplicas int
	Activity    Activity
	// Trouble says why this node cannot keep or run the pipeline, if it can't.
	Trouble string
	// Replicas has every member, by name, this node and the owner among them.
	Replicas []ReplicaStatus
}

// ReplicaStatus is what a member last said of its copy.
type ReplicaStatus struct {
	Name string
	// Heard is false if it has said nothing since this node started.
	Heard  bool
	Stored replica.Position
	// Lag is how many commits it lacks of the newest copy that this node knows of.
	Lag uint64
	// Whole is false while it is new or has lost its disk, and so counts for nothing.
	Whole bool
}

// Status returns at once.
func (n *Member) Status() Status {
	s := Status{Name: n.cfg.Name, Leader: n.council.Leader(), Waiting: n.council.Waiting(), Peers: n.link.Peers()}
	decided := n.council.State()
	for _, name := range n.pipelines() {
		o := decided.Pipelines[name]
		p := PipelineStatus{Name: name, Owner: o.Owner, Term: o.Term, AckReplicas: o.AckReplicas, Activity: Standby}
		n.mu.Lock()
		k, trouble := n.keepers[name], n.troubles[name]
		n.mu.Unlock()
		if k != nil {
			k.describe(&p, decided.Names())
		} else if trouble != "" {
			p.Activity, p.Trouble = Broken, trouble
		}
		s.Pipelines = append(s.Pipelines, p)
	}
	return s
}

func (k *keeper) describe(p *PipelineStatus, members []string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if promise := k.replica.Promise(); promise.Term > p.Term {
		p.Owner, p.Term = promise.Owner, promise.Term
	}
	if p.Trouble = k.fitness.trouble; k.replica.Role() != replica.Follower {
		p.Activity = k.doing
	}
	var newest replica.Position
	for _, name := range members {
		s, heard := k.replica.Peer(name)
		if name == k.node.cfg.Name {
			s, heard = k.replica.Status(), true
		}
		if newest.Before(s.Stored) {
			newest = s.Stored
		}
		p.Replicas = append(p.Replicas, ReplicaStatus{Name: name, Heard: heard, Stored: s.Stored, Whole: s.Whole})
	}
	for i := range p.Replicas {
		// A deposed owner's index may be the higher, with commits that were given up.
		if r := &p.Replicas[i]; r.Stored != newest {
			r.Lag = max(newest.Index-min(r.Stored.Index, newest.Index), 1)
		}
	}
}
