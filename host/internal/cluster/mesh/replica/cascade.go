package replica

import "slices"

// onCascade takes an entry that a peer has passed on.
func (r *Replica) onCascade(e Entry, reached []string) {
	if !e.Prev.Before(r.state.Position) {
		r.outOfOrder.add(arrival{e, reached}, r.cfg.MaxLog)
		r.catchUp()
	}
}

// catchUp appends the entries whose turn has come, and passes them on without waiting for the disk.
func (r *Replica) catchUp() {
	for r.disk.size < r.cfg.MaxLog {
		a, ok := r.outOfOrder.take(r.state.Position)
		if !ok {
			return
		}
		r.append(a.Entry)
		r.pass(a.Entry, a.reached, r.cfg.Fanout)
	}
}

// pass sends an entry to the n nearest peers that lack it, as far as this member knows. A peer that is
// behind the log is left out: it needs its link for a snapshot.
func (r *Replica) pass(e Entry, reached []string, n int) {
	if e.size() > r.cfg.MaxMessage {
		return
	}
	known := len(reached)
	reached = slices.Clip(reached)
	for _, name := range r.nearest {
		head := r.peers[name].Head
		if len(reached)-known < n && r.isMember(name) && !slices.Contains(reached, name) &&
			head.Before(e.Position()) && !head.Before(r.log.oldest(e.Prev)) {
			reached = append(reached, name)
		}
	}
	entries := []Entry{e}
	for _, name := range reached[known:] {
		r.send(name, Message{Kind: Cascade, Entries: entries, Reached: reached})
	}
}
