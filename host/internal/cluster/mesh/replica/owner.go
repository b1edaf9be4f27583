package replica

import "slices"

// ownerState is what a candidate or an owner knows of its term.
type ownerState struct {
	// base is the index of the term's first entry, and acked that of the last acknowledged.
	base, acked uint64
	// quorumIndex is the index of the last entry with Quorums.
	quorumIndex uint64
	// lastBacked is the last tick that enough peers have heard of, or else the one at which the term began.
	lastBacked uint64
}

// Propose makes the next commit and returns its index. It is false if the member is not
// the owner. The caller bounds memory by waiting for Acked before it proposes much more.
func (r *Replica) Propose(data []byte) (index uint64, ok bool) {
	if r.role != Owner {
		return 0, false
	}
	r.propose(data, nil)
	return r.state.Position.Index, true
}

func (r *Replica) propose(data []byte, quorums []Quorum) {
	e := Entry{Prev: r.state.Position, Term: r.state.Promise.Term, Quorums: quorums, Data: data}
	if r.append(e); len(quorums) > 0 {
		r.ownerState.quorumIndex = r.state.Position.Index
	}
	r.pass(e, []string{r.cfg.Name}, max(r.cfg.Fanout, r.cfg.Acks))
}

// Acked returns the index up to which the owner's commits are acknowledged. It is zero
// until the copy that the term started from is, and nothing may be released before that.
func (r *Replica) Acked() uint64 { return r.ownerState.acked }

// Lease returns the last tick, counted from 1, that a quorum has heard of. No other member can become the owner within
// Config.Lease ticks of it. It is zero if there is none.
func (r *Replica) Lease() (tick uint64) {
	if r.role != Owner {
		return 0
	}
	return r.quorumValue(r.now, func(p peer) uint64 { return p.Beat })
}

// quorumValue returns the highest value that enough members of every quorum have reached in this term.
func (r *Replica) quorumValue(own uint64, of func(peer) uint64) uint64 {
	least := own
	values := make([]uint64, 0, 8)
	for _, q := range r.state.Quorums {
		values = values[:0]
		for _, member := range q.Members {
			switch p := r.peers[member]; {
			case member == r.cfg.Name:
				values = append(values, own)
			case !r.isMember(member):
				// It was removed, so no takeover will rely on it.
			case p.Whole && p.promise == r.state.Promise:
				values = append(values, of(p))
			default:
				values = append(values, 0)
			}
		}
		if slices.Sort(values); len(values) > 0 {
			least = min(least, values[max(len(values)-q.holders(), 0)])
		}
	}
	return least
}

func (r *Replica) acknowledge() {
	o := &r.ownerState
	o.lastBacked = max(o.lastBacked, r.Lease())
	index := func(at Position) uint64 {
		if at.Term != r.state.Promise.Term {
			return 0
		}
		return at.Index
	}
	acked := index(r.stored.Position)
	if o.acked < o.quorumIndex || r.state.Quorums[0].Acks > 0 {
		acked = r.quorumValue(acked, func(p peer) uint64 { return index(p.Stored) })
	}
	if acked >= o.base {
		o.acked = max(o.acked, acked)
	}
	if o.acked >= o.quorumIndex {
		r.changeQuorums()
	}
}

// changeQuorums follows the mesh's members and Config.Acks in two steps, the first under
// both rules, so that a member that knows only the old rule still learns of the new one.
func (r *Replica) changeQuorums() {
	quorums := r.state.Quorums
	if len(quorums) > 1 {
		r.propose(nil, quorums[1:])
		return
	}
	if slices.Equal(quorums[0].Members, r.members) && quorums[0].Acks == min(r.cfg.Acks, len(r.members)-1) {
		return
	}
	// A new member is relied on only once it has caught up.
	members := slices.DeleteFunc(slices.Clone(r.members), func(name string) bool {
		return name != r.cfg.Name && !r.peers[name].Whole && !slices.Contains(quorums[0].Members, name)
	})
	if next := newQuorum(members, r.cfg.Acks); !next.equal(quorums[0]) {
		r.propose(nil, []Quorum{quorums[0], next})
	}
}

// Lead makes the member the candidate of a term that has been given to it. It is false if that term is over.
func (r *Replica) Lead(term uint64) bool {
	mine := Promise{term, r.cfg.Name}
	if r.Observe(mine); r.state.Promise != mine || term <= r.lastLed || !r.isMember(r.cfg.Name) {
		return false
	}
	r.role, r.lastLed, r.ownerState = Candidate, term, ownerState{lastBacked: r.now}
	r.broadcast()
	r.advance()
	return true
}

// takeOver makes a candidate the owner, once it has the promises and the newest copy in reach.
func (r *Replica) takeOver() {
	if sources, _ := r.sources(); len(sources) > 0 {
		return
	}
	promised := func(name string) (promised, whole bool) {
		if name == r.cfg.Name {
			return r.promised(), r.stored.Whole
		}
		p := r.peers[name]
		return p.promise == r.state.Promise && p.Promised && !r.state.Position.Before(p.Stored), p.Whole
	}
	term := r.state.Promise.Term
	// The first term has no commit to look for, but a peer may have the state that it is to start from.
	unheard := func(name string) bool { _, ok := r.recentReport(name); return !ok && r.isMember(name) }
	switch {
	case term == 1 && r.now-r.ownerState.lastBacked < r.cfg.OwnerTimeout/2 && slices.ContainsFunc(r.nearest, unheard):
		return
	case term > 1 && (!r.promised() || !r.canTakeOver(promised)):
		return
	}
	quorums := r.state.Quorums
	if len(quorums) == 0 {
		// The history starts from whatever this copy holds, so no blank one can follow it without a snapshot.
		r.state.Position, quorums = Position{Term: term}, []Quorum{newQuorum(r.members, r.cfg.Acks)}
	}
	r.role, r.state.Whole, r.outOfOrder = Owner, true, outOfOrder{}
	r.ownerState.base = r.state.Position.Index + 1
	r.propose(nil, quorums)
	r.broadcast()
}

// canTakeOver reports whether, between them, the members that agree must have every acknowledged commit.
func (r *Replica) canTakeOver(agrees func(name string) (agrees, whole bool)) bool {
	counts := func(name string) bool { ok, _ := agrees(name); return ok }
	complete := func(name string) bool { ok, whole := agrees(name); return ok && whole }
	if !slices.ContainsFunc(r.members, func(name string) bool { return !counts(name) }) {
		return true // Whatever disks were lost, no better copy is left anywhere.
	}
	quorums := r.state.Quorums
	if len(quorums) == 0 {
		return false
	}
	// The present members are asked too, in case this copy is from before the member was removed and added again.
	present := newQuorum(r.members, quorums[len(quorums)-1].Acks)
	return present.promisedBy(counts) && !slices.ContainsFunc(quorums, func(q Quorum) bool {
		return !q.promisedBy(complete)
	})
}

// Resign ends the member's term, if it has one, and tells its peers so that they need not wait.
func (r *Replica) Resign() {
	if r.role != Follower {
		r.role, r.ownerState = Follower, ownerState{}
		r.broadcast()
	}
}
