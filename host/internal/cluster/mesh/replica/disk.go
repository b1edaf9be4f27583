package replica

import "slices"

// A Write is one transaction on the copy: the Entries in order, or else the
// snapshot last given to Restore in place of everything, and then the State.
type Write struct {
	State    State
	Entries  []Entry
	Snapshot bool
}

// disk holds what waits to be written.
type disk struct {
	dirty   bool
	entries []Entry
	size    int
	// snapshot goes ahead of the entries.
	snapshot *State
	// writing is the Write under way, which began at the tick since.
	writing *State
	since   uint64
}

// NextWrite returns all that there is to store, unless a Write is under way. Stored must
// follow. If a Write fails, the caller starts a new Replica from what the disk holds.
func (r *Replica) NextWrite() (Write, bool) {
	d := &r.disk
	var w Write
	switch {
	case d.writing != nil || !d.dirty:
		return w, false
	case d.snapshot != nil:
		w = Write{State: *d.snapshot, Snapshot: true}
		d.snapshot = nil
	default:
		w = Write{State: r.state, Entries: d.entries}
		*d = disk{}
	}
	d.writing, d.since = &w.State, r.now
	return w, true
}

// Stored says that the last Write is on the disk.
func (r *Replica) Stored() {
	r.stored, r.disk.writing = *r.disk.writing, nil
	r.advance()
	r.report(r.state.Promise.Owner)
}

func (r *Replica) diskHangs() bool {
	return r.cfg.DiskTimeout > 0 && r.disk.writing != nil && r.now-r.disk.since >= r.cfg.DiskTimeout
}

// canOwn reports whether the member offers to be the owner.
func (r *Replica) canOwn() bool { return r.eligible && !r.diskHangs() }

// resignIfDiskHangs ends the term of an owner that cannot commit. Its heartbeats would keep others from taking over.
func (r *Replica) resignIfDiskHangs() {
	successor := func(name string) bool { p, ok := r.recentReport(name); return ok && p.Eligible }
	if r.role == Owner && r.diskHangs() && slices.ContainsFunc(r.members, successor) {
		r.Resign()
	}
}

// Restore reports whether a snapshot, made of a peer's copy at the given State, is to replace this copy. If so,
// NextWrite will return it, and other snapshots are declined until then.
func (r *Replica) Restore(of State) bool {
	// A follower has no use for what a deposed owner left.
	wanted := r.role == Candidate || r.role == Follower && of.Position.Term == r.state.Promise.Term
	if !wanted || r.disk.snapshot != nil || !r.state.Position.Before(of.Position) ||
		of.Position.Term > r.state.Promise.Term {
		return false
	}
	r.state.Position, r.state.Quorums = of.Position, of.Quorums
	restored := r.state
	r.disk = disk{dirty: true, snapshot: &restored, writing: r.disk.writing, since: r.disk.since}
	r.log, r.repair = log{}, repair{}
	r.catchUp()
	r.advance()
	return true
}

// Extend takes an entry from a peer's Logged, or one that the peer has stored since it made a snapshot. It is false if
// those that follow are of no use either. The caller bounds memory by waiting for HasRoom.
func (r *Replica) Extend(e Entry) bool {
	if !r.state.Position.Before(e.Position()) {
		return true
	}
	if r.role != Follower || e.Term != r.state.Promise.Term || e.Prev != r.state.Position {
		return false
	}
	r.append(e)
	r.repair = repair{}
	r.catchUp()
	return true
}

// HasRoom reports whether little waits for the disk. It leaves most of MaxLog to the entries that peers send unasked.
func (r *Replica) HasRoom() bool { return r.disk.size < r.cfg.MaxLog/4 }

// append adds an entry that follows the last.
func (r *Replica) append(e Entry) {
	if r.state.Position = e.Position(); len(e.Quorums) > 0 {
		r.state.Quorums = e.Quorums
	}
	r.disk.entries, r.disk.size, r.disk.dirty = append(r.disk.entries, e), r.disk.size+e.size(), true
	r.log.add(e, r.cfg.MaxLog)
}
