package mesh

import (
	"github.com/brume-edge/brume/host/internal/cluster/mesh/link"
	"github.com/brume-edge/brume/host/internal/cluster/mesh/replica"
)

// Status is the mesh as one member sees it.
type Status struct {
	Name string
	// Leader is Raft's, or empty. Waiting says why the member takes no part in decisions, if it doesn't.
	Leader, Waiting string
	// Peers are the other members: those in reach, nearest first, and then the rest.
	Peers     []link.Peer
	Pipelines []PipelineStatus
}

// An Activity is what a member is doing about a pipeline.
type Activity string

// Every activity but Standby and Broken is an owner's.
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

// PipelineStatus is one pipeline as a member sees it.
type PipelineStatus struct {
	Name string
	// Owner has the Term. Both are zero until a member has claimed the pipeline.
	Owner       string
	Term        uint64
	AckReplicas int
	Activity    Activity
	// Trouble says why this member cannot keep or run the pipeline, if it can't.
	Trouble string
	// Replicas has every member, by name, this member and the owner among them.
	Replicas []ReplicaStatus
}

// ReplicaStatus is what a member last said of its copy.
type ReplicaStatus struct {
	Name string
	// Heard is false if it has said nothing since this member started.
	Heard  bool
	Stored replica.Position
	// Lag is how many commits it lacks of the newest copy that this member knows of.
	Lag uint64
	// Whole is false while the member is new or has lost its disk, and so is part of no quorum.
	Whole bool
}

// Status does not wait for peers.
func (m *Member) Status() Status {
	s := Status{Name: m.cfg.Name, Leader: m.membership.Leader(), Waiting: m.membership.Waiting(), Peers: m.link.Peers()}
	decided := m.membership.State()
	for _, name := range m.pipelines() {
		o := decided.Pipelines[name]
		p := PipelineStatus{Name: name, Owner: o.Owner, Term: o.Term, AckReplicas: o.AckReplicas, Activity: Standby}
		m.mu.Lock()
		rm, lastError := m.managers[name], m.openErrors[name]
		m.mu.Unlock()
		if rm != nil {
			rm.describe(&p, decided.Names())
		} else if lastError != "" {
			p.Activity, p.Trouble = Broken, lastError
		}
		s.Pipelines = append(s.Pipelines, p)
	}
	return s
}

func (rm *replicaManager) describe(p *PipelineStatus, members []string) {
	rm.mu.Lock()
	defer rm.mu.Unlock()
	if promise := rm.replica.Promise(); promise.Term > p.Term {
		p.Owner, p.Term = promise.Owner, promise.Term
	}
	if p.Trouble = rm.eligibility.lastError; rm.replica.Role() != replica.Follower {
		p.Activity = rm.activity
	}
	var newest replica.Position
	for _, name := range members {
		s, heard := rm.replica.Peer(name)
		if name == rm.member.cfg.Name {
			s, heard = rm.replica.Status(), true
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
