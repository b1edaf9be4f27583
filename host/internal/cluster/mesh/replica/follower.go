package replica

// watch is what a follower knows of the term's owner.
type watch struct {
	// heard is the tick at which the owner last seemed well, and gone says that it has resigned since.
	heard uint64
	gone  bool
	beat  uint64
	// goal is where the owner was when it had first heard from this node since it started.
	goal Position
	// lease is the last that this node gave, perhaps in an earlier term.
	lease struct {
		to    Promise
		until uint64
	}
	// vacant counts the ticks for which a takeover has been possible.
	vacant uint64
}

// Observe says that a term has been given to a node. An owner of an earlier one is deposed.
func (r *Replica) Observe(p Promise) {
	if p.Term <= r.state.Promise.Term {
		return
	}
	r.state.Promise, r.disk.dirty = p, true
	r.role, r.owning, r.early, r.repair = Follower, owning{}, early{}, repair{}
	r.watch = watch{heard: r.now, lease: r.watch.lease}
	r.broadcast()
}

func (r *Replica) hear(m Message) {
	s, w := m.Status, &r.watch
	r.peers[m.From] = peer{s, m.Promise, r.now}
	if to := w.lease.to; m.From == to.Owner &&
		(m.Promise.Term > to.Term || m.Promise == to && s.Resigned) && w.lease.until > r.now {
		w.lease.until = 0
		r.report(r.state.Promise.Owner)
	}
	if m.Promise != r.state.Promise || m.From != m.Promise.Owner || w.gone {
		return
	}
	if w.gone = s.Resigned; w.gone {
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
	if w.goal == (Position{}) && s.YourBoot == r.cfg.Boot {
		w.goal = s.Head
	}
	if first {
		r.report(m.From)
	}
}

func (r *Replica) promised() bool {
	lease := r.watch.lease
	return r.stored.Promise == r.state.Promise && (r.now >= lease.until || lease.to == r.state.Promise)
}

func (r *Replica) resigned() bool {
	return r.role == Follower && r.state.Promise.Owner == r.cfg.Name && r.state.Promise.Term <= r.spent
}

func (r *Replica) orphaned() bool {
	return r.role == Follower && r.state.Promise.Term > 0 &&
		(r.watch.gone || r.resigned() || r.now-r.watch.heard >= r.cfg.Patience)
}

// SetWilling says whether the node may become the owner. At first it may.
func (r *Replica) SetWilling(willing bool) { r.willing = willing }

// ShouldClaim reports whether the node should now ask for the next term: enough nodes have lost the
// owner for a takeover to succeed, and those with a better copy have had their turn.
func (r *Replica) ShouldClaim() bool {
	if !r.able() || !r.vacant() {
		return false
	}
	var ahead uint64
	for _, name := range r.members {
		if p, ok := r.fresh(name); ok && p.Orphaned && p.Willing {
			if order := p.Head.Compare(r.state.Position); order > 0 || order == 0 && name < r.cfg.Name {
				ahead++
			}
		}
	}
	return r.watch.vacant >= ahead*r.cfg.Patience
}

// vacant keeps a node that alone cannot hear the owner from deposing it.
func (r *Replica) vacant() bool {
	return r.orphaned() && r.isMember(r.cfg.Name) && r.enough(func(name string) (agrees, whole bool) {
		if name == r.cfg.Name {
			return true, r.stored.Whole
		}
		p, ok := r.fresh(name)
		return ok && p.Orphaned, p.Whole
	})
}
