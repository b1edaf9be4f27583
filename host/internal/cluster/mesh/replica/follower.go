package replica

// follower is what a follower knows of the term's owner.
type follower struct {
	// heard is the tick at which the owner last seemed well, and resigned is set if it has resigned since.
	heard    uint64
	resigned bool
	beat     uint64
	// catchUpTo is where the owner was when it first heard from this process. A copy that gets there is whole.
	catchUpTo Position
	// lease is the last that this member granted, perhaps in an earlier term.
	lease struct {
		to    Promise
		until uint64
	}
	// vacant counts the ticks for which a takeover has been possible.
	vacant uint64
}

// Observe says that a term has been given to a member. An owner of an earlier one is deposed.
func (r *Replica) Observe(p Promise) {
	if p.Term <= r.state.Promise.Term {
		return
	}
	r.state.Promise, r.disk.dirty = p, true
	r.role, r.ownerState, r.outOfOrder, r.repair = Follower, ownerState{}, outOfOrder{}, repair{}
	r.follower = follower{heard: r.now, lease: r.follower.lease}
	r.broadcast()
}

func (r *Replica) onReport(m Message) {
	s, w := m.Status, &r.follower
	r.peers[m.From] = peer{s, m.Promise, r.now}
	to := w.lease.to
	givenUp := m.Promise.Term > to.Term || m.Promise == to && s.Resigned
	if m.From == to.Owner && givenUp && w.lease.until > r.now {
		w.lease.until = 0
		r.report(r.state.Promise.Owner)
	}
	if m.Promise != r.state.Promise || m.From != m.Promise.Owner || w.resigned {
		return
	}
	if w.resigned = s.Resigned; w.resigned {
		r.broadcast()
	}
	if s.Role != Follower && !s.Stalled {
		w.heard = r.now
	}
	if s.Role != Owner {
		return
	}
	first := w.beat == 0
	w.beat, w.lease.to, w.lease.until = max(w.beat, s.Beat), m.Promise, r.now+r.cfg.Lease
	if w.catchUpTo == (Position{}) && s.YourBoot == r.cfg.Boot {
		w.catchUpTo = s.Head
	}
	if first {
		r.report(m.From)
	}
}

func (r *Replica) promised() bool {
	lease := r.follower.lease
	return r.stored.Promise == r.state.Promise && (r.now >= lease.until || lease.to == r.state.Promise)
}

func (r *Replica) resigned() bool {
	return r.role == Follower && r.state.Promise.Owner == r.cfg.Name && r.state.Promise.Term <= r.lastLed
}

func (r *Replica) orphaned() bool {
	return r.role == Follower && r.state.Promise.Term > 0 &&
		(r.follower.resigned || r.resigned() || r.now-r.follower.heard >= r.cfg.OwnerTimeout)
}

// SetEligible says whether the member may become the owner. At first it may.
func (r *Replica) SetEligible(eligible bool) { r.eligible = eligible }

// ShouldClaim reports whether the member should now ask for the next term: enough members have lost the
// owner for a takeover to succeed, and those with a better copy have had their turn.
func (r *Replica) ShouldClaim() bool {
	if !r.canOwn() || !r.vacant() {
		return false
	}
	var ahead uint64
	for _, name := range r.members {
		if p, ok := r.recentReport(name); ok && p.Orphaned && p.Eligible {
			if order := p.Head.Compare(r.state.Position); order > 0 || order == 0 && name < r.cfg.Name {
				ahead++
			}
		}
	}
	return r.follower.vacant >= ahead*r.cfg.OwnerTimeout
}

// vacant reports whether enough members have lost the owner for a takeover. So one that is merely cut off from the
// owner does not depose it.
func (r *Replica) vacant() bool {
	return r.orphaned() && r.isMember(r.cfg.Name) && r.canTakeOver(func(name string) (agrees, whole bool) {
		if name == r.cfg.Name {
			return true, r.stored.Whole
		}
		p, ok := r.recentReport(name)
		return ok && p.Orphaned, p.Whole
	})
}
