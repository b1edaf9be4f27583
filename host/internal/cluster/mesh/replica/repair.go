package replica

const (
	// An unanswered Fetch goes to the next peer after a wait that doubles between these, as the link may just be slow.
	minFetchTicks, maxFetchTicks = 4, 32
	// A Repair fills this part of MaxMessage, so that new commits don't wait long behind it.
	repairShare = 4
)

// repair tracks the fetching of entries that the cascade did not bring.
type repair struct {
	// due is the newest position that a peer had a tick ago. What is newer may still be on its way.
	due Position
	// retry is the tick at which to ask again, and tries how many peers were asked in vain.
	retry uint64
	tries int
}

// sources returns the peers that have something for this member, nearest first.
func (r *Replica) sources() (names []string, newest Position) {
	var snapshots []string
	for _, name := range r.nearest {
		p, ok := r.recentReport(name)
		if !ok || !r.state.Position.Before(p.Stored) || r.role != Candidate && p.Stored.Term != r.state.Promise.Term {
			continue
		}
		if newest.Before(p.Stored) {
			newest = p.Stored
		}
		if r.state.Position.Before(p.Oldest) {
			snapshots = append(snapshots, name)
		} else {
			names = append(names, name)
		}
	}
	if len(names) == 0 || r.repair.tries >= len(names) {
		names = append(names, snapshots...)
	}
	return names, newest
}

// fetchMissing runs at each tick, and asks for whatever is overdue.
func (r *Replica) fetchMissing() {
	sources, newest := r.sources()
	late := r.role == Candidate || r.state.Position.Before(r.repair.due)
	switch r.repair.due = newest; {
	case len(sources) == 0 || !late:
		r.repair = repair{due: newest}
	case r.now >= r.repair.retry:
		r.fetch(sources[r.repair.tries%len(sources)])
	}
}

func (r *Replica) fetch(from string) {
	if r.disk.size < r.cfg.MaxLog {
		r.repair.retry = r.now + min(uint64(minFetchTicks)<<min(r.repair.tries, 8), maxFetchTicks)
		r.repair.tries++
		r.send(from, Message{Kind: Fetch, After: r.state.Position})
	}
}

// onFetch answers a Fetch. A copy that has nothing of this term may end in commits that were given up, so it is given
// only to the term's candidate, which is choosing among copies.
func (r *Replica) onFetch(m Message) {
	if r.state.Position.Term != r.state.Promise.Term && m.From != r.state.Promise.Owner {
		return
	}
	entries := r.log.after(m.After, r.cfg.MaxMessage/repairShare)
	if len(entries) > 0 && entries[0].size() <= r.cfg.MaxMessage {
		r.send(m.From, Message{Kind: Repair, Entries: entries})
	} else if m.After.Before(r.stored.Position) {
		r.send(m.From, Message{Kind: Offer, After: m.After})
	}
}

// Logged returns the entries of any size that a follower's Fetch asks for, for its Extend. There are none unless the
// log has them and they are of this term.
func (r *Replica) Logged(fetch Message) []Entry {
	entries, p := r.log.after(fetch.After, r.cfg.MaxLog), r.state.Promise
	if len(entries) == 0 || entries[0].Term != p.Term || fetch.Promise != p {
		return nil
	}
	return entries
}

func (r *Replica) onRepair(m Message) {
	before := r.state.Position
	for _, e := range m.Entries {
		if e.Prev == r.state.Position && r.disk.size < r.cfg.MaxLog {
			r.append(e)
		}
	}
	if r.catchUp(); r.state.Position == before {
		return
	}
	if r.repair.retry, r.repair.tries = 0, 0; r.state.Position.Before(r.peers[m.From].Stored) {
		r.fetch(m.From)
	}
}

// Confirm is Observe for a term that was the newest at some time since this member started.
// A member that is not whole needs that once: it may have made promises that it no longer knows of.
func (r *Replica) Confirm(p Promise) {
	r.Observe(p)
	r.confirmed = true
}

// becomeWhole lets a member count again once it has all that the owner had when the two met.
func (r *Replica) becomeWhole() {
	goal := r.follower.catchUpTo
	if !r.state.Whole && r.confirmed && goal != (Position{}) && !r.stored.Position.Before(goal) {
		r.state.Whole, r.disk.dirty = true, true
	}
}
